# An example of a `command` recipe, in base R: a random walk on square roots.
# Rscript model.R DATA TASKS FORECAST

paths <- commandArgs(trailingOnly = TRUE)
read <- function(path) read.csv(path, colClasses = c(location = "character", target_end_date = "Date"))
data <- read(paths[1])
tasks <- read(paths[2])

data <- data[order(data$target_end_date), ]
histories <- split(data, paste(data$target, data$location))
asked <- split(seq_len(nrow(tasks)), paste(tasks$target, tasks$location))

tasks$value <- NA  # A task with no value is left to the other recipes.
for (name in intersect(names(asked), names(histories))) {
  recent <- tail(histories[[name]], 12)
  rows <- asked[[name]]
  roots <- sqrt(recent$observation)
  step <- sqrt(mean(diff(roots)^2))
  weeks <- as.numeric(tasks$target_end_date[rows] - max(recent$target_end_date)) / 7
  tasks$value[rows] <- pmax(tail(roots, 1) + step * sqrt(weeks) * qt(tasks$output_type_id[rows], 4), 0)^2
}

write.csv(tasks, paths[3], row.names = FALSE)
