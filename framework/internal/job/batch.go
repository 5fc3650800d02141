package job

import "strconv"

// ArrayIndex is the parameter that numbers the experiments of an array.
const ArrayIndex = "TFMESOS_ARRAY_INDEX"

// addBatch sets the variables that AWS Batch gives a job.
func addBatch(env map[string]string, run *Run, task *Task, attempt *Attempt) {
	id := run.ID
	if run.Spec.Sweep != nil {
		index := strconv.Itoa(run.Experiment)
		id = run.Submission + ":" + index
		for _, param := range run.Params {
			if param.Name == ArrayIndex {
				index = param.Value
			}
		}
		env["AWS_BATCH_JOB_ARRAY_INDEX"] = index
	}
	if run.Spec.Gang {
		id += "#" + strconv.Itoa(task.Seq)
		addBatchNodes(env, run, task)
	}
	env["AWS_BATCH_JOB_ID"], env["AWS_BATCH_JOB_ATTEMPT"] = id, strconv.Itoa(attempt.Number)
	env["AWS_BATCH_JQ_NAME"], env["AWS_BATCH_CE_NAME"] = "tfmesos", "tfmesos"
}

// addBatchNodes takes a gang's leader for the main node.
func addBatchNodes(env map[string]string, run *Run, task *Task) {
	main := append(run.trainers(), run.Tasks[0])[0]
	env["AWS_BATCH_JOB_NODE_INDEX"], env["AWS_BATCH_JOB_NUM_NODES"] = strconv.Itoa(task.Seq), strconv.Itoa(len(run.Tasks))
	env["AWS_BATCH_JOB_MAIN_NODE_INDEX"] = strconv.Itoa(main.Seq)
	if main.Seq != task.Seq {
		env["AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS"] = hostOf(main.Last().Address)
	}
}
