package aws

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

// ignored is a key that gets a warning, unless its value is empty, false, 0 or one of idle.
type ignored struct {
	key, instead string
	idle         []string
}

const (
	noCredentials      = "the task gets no AWS credentials from its role, so give it some in a variable or a volume if it calls AWS"
	clustersLogin      = `the image is pulled with the login under "registries" in the scheduler's config file, or else with the one that each machine has`
	ownCluster         = "the task runs on this cluster's machines"
	ownLogs            = "the task's output is in tfmesos logs"
	noTerminal         = "the task has no terminal and no input, and its output goes to its logs"
	noShell            = "nothing opens a shell in a running task"
	noOtherContainer   = "there is no other container to wait for"
	noCountedResources = "nothing limits how many such jobs run at once, but for --max-parallel in an array"
	machinesSwap       = "the task swaps as its machine's Docker allows"
)

var (
	ignoredInReply = []ignored{{"nextToken", "the reply is one page of several, and only the definitions on it run", nil}}

	ignoredInBatch = []ignored{
		{"platformCapabilities", ownCluster, []string{"EC2"}},
		{"schedulingPriority", "the job has the usual priority, unless tfmesos.priority gives another", nil},
		{"consumableResourceProperties", noCountedResources, nil},
	}
	ignoredInBatchTask = []ignored{
		{"jobRoleArn", noCredentials, nil},
		{"taskRoleArn", noCredentials, nil},
		{"executionRoleArn", clustersLogin, nil},
		{"instanceType", ownCluster + ", with as many GPUs as resourceRequirements asks for", nil},
		{"networkConfiguration", "the task is on its machine's network", nil},
		{"fargatePlatformConfiguration", ownCluster, nil},
		{"platformVersion", ownCluster, nil},
		{"enableExecuteCommand", noShell, nil},
	}
	ignoredInRange = []ignored{
		{"instanceTypes", ownCluster + ", with as many GPUs as resourceRequirements asks for", nil},
		{"consumableResourceProperties", noCountedResources, nil},
	}
	ignoredInECS = []ignored{
		{"taskRoleArn", noCredentials, nil},
		{"executionRoleArn", clustersLogin, nil},
		{"requiresCompatibilities", ownCluster, []string{"EC2", "EXTERNAL"}},
		{"placementConstraints", "the task runs on any machine; convert the file, and add constraints", nil},
		{"proxyConfiguration", "the task's traffic passes through no proxy", nil},
		{"enableFaultInjection", "no fault is injected", nil},
	}
	ignoredInContainer = []ignored{
		{"logConfiguration", ownLogs, nil},
		{"firelensConfiguration", ownLogs, nil},
		{"repositoryCredentials", clustersLogin, nil},
	}
	ignoredInECSContainer = []ignored{
		{"interactive", noTerminal, nil},
		{"pseudoTerminal", noTerminal, nil},
		{"startTimeout", noOtherContainer, nil},
		{"credentialSpecs", "the task gets no Active Directory account", nil},
		{"restartPolicy", "the task runs once, unless tfmesos.restart says otherwise", nil},
		{"versionConsistency", "each machine runs the image that it has under that name", []string{"disabled"}},
	}
	ignoredInLinux = []ignored{{"maxSwap", machinesSwap, nil}, {"swappiness", machinesSwap, nil}}
	ignoredInPort  = []ignored{{"appProtocol", "no proxy stands before the port", nil}}
)

func warnIgnored(f *doc.Fields, keys []ignored) {
	for _, k := range keys {
		if slices.ContainsFunc(f.Get(k.key).OneOrMany(), func(v doc.Value) bool {
			return !v.Empty() && !v.Is("false") && !v.Is("0") && !slices.ContainsFunc(k.idle, v.Is)
		}) {
			f.Peek(k.key).Warn("ignored; " + k.instead)
		}
	}
}

// refused is a key without which the job would be wrong.
type refused struct{ key, message, fix string }

const otherContainers = "this names another container, and a task here has one"

var (
	refusedEKS     = refused{"eksProperties", "a job for Kubernetes (EKS) is not supported", "describe its container under containerProperties"}
	refusedInBatch = []refused{
		refusedEKS,
		{"dependsOn", "these are the ids of jobs on AWS, and the job would start without their results", `convert the file, and name jobs under "dependencies"`},
		{"containerOverrides", "a definition has no overrides, and the job would run without these", "make these changes in containerProperties"},
	}
	refusedInECS = []refused{
		{"inferenceAccelerators", "Elastic Inference exists only on AWS", "remove it, and add " + gpuExample + " to resourceRequirements"},
	}
	refusedInContainer = []refused{
		{"environmentFiles", "files on S3 are not read, and the job would run without their variables", "list the variables under environment"},
		{"dependsOn", otherContainers, "remove it"},
		{"links", otherContainers, "run that as a job of its own, and pass its address in a variable"},
		{"volumesFrom", otherContainers, "mount a folder of the machine with volumes and mountPoints"},
	}
)

func refuseAny(f *doc.Fields, keys []refused) (found bool) {
	for _, k := range keys {
		if v := f.Get(k.key); !v.Empty() {
			v.Refuse(k.message, k.fix)
			found = true
		}
	}
	return found
}
