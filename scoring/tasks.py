from celery import shared_task

from fleet import jobs
from scoring import studies, training
from scoring.anomaly.learning import learn_due_baselines

jobs.register(training.TRAINING, training.run)
jobs.register(training.RETRAINING, training.run)
jobs.register(studies.STUDY, studies.run)


@shared_task(name="schedule_retraining")
def schedule_retraining() -> None:
    training.request_due_retraining()


@shared_task(name="learn_baselines")
def learn_baselines() -> None:
    learn_due_baselines()
