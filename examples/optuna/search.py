"""Has Optuna search for a learning rate. Each trial is a job, and one that lags behind is killed, which frees its GPU."""

import argparse
import signal
import uuid
from pathlib import Path

import optuna  # type: ignore[import-not-found,unused-ignore]
import tfmesos

HERE = Path(__file__).parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--job", default=HERE / "job.json", help="the job file of a trial")
parser.add_argument("--trials", type=int, default=20)
parser.add_argument("--parallel", type=int, default=2, help="how many trials run at once")
options = parser.parse_args()

client = tfmesos.Client()
group = f"/optuna-{uuid.uuid4().hex[:6]}"
jobs: dict[int, tfmesos.Job] = {}


def objective(trial: optuna.Trial) -> float:
    params = {"LR": trial.suggest_float("LR", 1e-5, 1, log=True)}
    # However the block is left, the job does not outlive it.
    with client.submit(options.job, id=f"{group}/trial-{trial.number}", upload=HERE, params=params) as job:
        jobs[trial.number] = job
        for step, loss in job.series("loss", follow=True):
            trial.report(loss, step)
            if trial.should_prune():
                raise optuna.TrialPruned(f"{job.id} was pruned at step {step}.")
        return float(job.wait(check=True).metrics["loss"])


def interrupt(*_: object) -> None:
    """Ctrl-C does not reach the threads of parallel trials, so their jobs are killed from here."""
    for job in list(jobs.values()):
        job.kill()
    raise KeyboardInterrupt


study = optuna.create_study(
    sampler=optuna.samplers.TPESampler(seed=2),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=3),
)
study.enqueue_trial({"LR": 0.1})  # a fair guess, for the others to beat
signal.signal(signal.SIGINT, interrupt)
study.optimize(objective, n_trials=options.trials, n_jobs=options.parallel, catch=[tfmesos.JobFailed])

for trial in study.trials:
    print(f"trial {trial.number}: LR {trial.params['LR']:.2g}, {trial.state.name.lower()}, loss {trial.value}")
print("the best model is", jobs[study.best_trial.number].download("best", "model.keras"))
