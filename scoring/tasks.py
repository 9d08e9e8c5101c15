from fleet import jobs
from scoring import training

jobs.register("training", training.run)
