// A job's tasks, as its tabs name and list them.

export const taskName = (task) => `${task.experiment === undefined ? '' : `#${task.experiment} `}${task.role}:${task.index}${task.outdated ? ' (outdated)' : ''}`;

/** The task's attempts that were launched, in order. */
export const launched = (task) => [...(task.earlier ?? []), ...(task.id ? [task] : [])];

export const isOver = (attempt) => ['finished', 'failed', 'killed', 'lost'].includes(attempt.state);
