"""One step of AdamW, for both kinds of network."""

from functools import partial

from torch.optim.adamw import adamw  # The function: the class takes seconds to import torch's compiler.

adam_step = partial(adamw, max_exp_avg_sqs=[], fused=True, amsgrad=False, beta1=0.9, eps=1e-8, maximize=False)
