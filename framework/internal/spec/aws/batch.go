package aws

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

const batchExample = `{"jobDefinitionName": "train", "containerProperties": ` + containerExample + `}`

var batchHints = doc.Hints{"name": "jobDefinitionName", "container": "containerProperties", "retries": "retryStrategy", "array": "arrayProperties"}

// batchJob is what the containers of one definition share.
type batchJob struct {
	*translator
	name string
	// defaults are the definition's parameters, and used those that a command refers to.
	defaults map[string]doc.Value
	used     map[string]bool
	// parameters becomes tfmesos.parameters.
	parameters *doc.Node
}

func (t *translator) batch(v doc.Value) *doc.Node {
	f, ok := v.Fields(batchExample, batchHints)
	if !ok || refuseAny(f, refusedInBatch) {
		return nil
	}
	defer f.Close()
	b := batchJob{translator: t, name: text(f, "jobDefinitionName"), defaults: map[string]doc.Value{}, used: map[string]bool{}, parameters: v.NewObject()}
	for _, parameter := range f.Get("parameters").Members(`{"epochs": "10"}`) {
		b.defaults[parameter.Key()] = parameter
	}
	app, extension := t.newApp(v, f.Peek("jobDefinitionName")), v.NewObject().Add("batchVariables", v.NewTrue())
	ok = b.readContainers(f, app, extension)
	for name, parameter := range b.defaults {
		if ok && !b.used[name] {
			parameter.Warn("ignored; no word of the command is " + diag.Quote("Ref::"+name))
		}
	}
	extension.Add("parameters", b.parameters.OrNil())

	array, _ := f.Get("arrayProperties").Fields(`{"size": 10}`, nil)
	extension.Add("array", given(array.Get("size")))
	array.Close()
	timeout, _ := f.Get("timeout").Fields(`{"attemptDurationSeconds": 3600}`, nil)
	extension.Add("attemptTimeout", given(timeout.Get("attemptDurationSeconds")))
	timeout.Close()
	if !readRetries(f.Get("retryStrategy"), extension) {
		runOnce(f, extension)
	}

	app.Add("labels", given(f.Get("tags")))
	warnIgnored(f, ignoredInBatch)
	f.Skip("jobDefinitionArn", "revision", "status", "containerOrchestrationType", "propagateTags")
	if extension = withOwn(f, extension); !ok {
		return nil
	}
	return app.Add("portDefinitions", v.NewList()).Add("tfmesos", extension)
}

// readContainers reads whichever of the three forms the definition has.
func (b *batchJob) readContainers(f *doc.Fields, app, extension *doc.Node) bool {
	single, ecs, nodes := f.Get("containerProperties"), f.Get("ecsProperties"), f.Get("nodeProperties")
	kind := "container"
	if !nodes.Empty() {
		kind = "multinode"
	}
	if f.Get("type").Choice(kind, "container", "multinode") == "multinode" {
		warnIgnored(f, []ignored{{"containerProperties", "a multinode job has its containers under nodeProperties", nil}})
		return required(f, "nodeProperties", "write it like "+nodesExample) && b.readNodes(nodes, extension)
	}
	warnIgnored(f, []ignored{{"nodeProperties", `the job's type is "container"`, nil}})
	if ecs.Empty() && !required(f, "containerProperties", "write it like "+containerExample) {
		return false
	}
	return b.readTask(single, ecs, app, extension)
}

// readTask reads a container in the usual form or, where that is empty, in that of ecsProperties.
func (b *batchJob) readTask(single, ecs doc.Value, app, extension *doc.Node) bool {
	var c *container
	var task *doc.Fields
	switch {
	case !single.Empty() && !ecs.Empty():
		ecs.Refuse("describes the container a second time", "keep one of the two")
		return false
	case ecs.Empty():
		if _, ok := single.Fields(containerExample, nil); !ok {
			return false
		}
		c = readContainer(single, single.Peek("volumes"), b.name)
		task = c.Fields
	default:
		properties, _ := ecs.Fields(`{"taskProperties": […]}`, nil)
		defer properties.Close()
		only, ok := soleContainer(properties.Get("taskProperties"))
		if !ok {
			return false
		}
		task, _ = only.Fields("", nil)
		if only, ok = soleContainer(task.Get("containers")); !ok {
			return false
		}
		defer task.Close()
		c = readContainer(only, task.Peek("volumes"), b.name)
		c.grace = cmp.Or(given(c.Get("stopTimeout")), c.grace)
		c.Skip("name", "essential")
		warnIgnored(c.Fields, []ignored{{"startTimeout", noOtherContainer, nil}})
	}
	task.Skip("volumes")
	c.readPlatform(task)
	warnIgnored(task, ignoredInBatchTask)
	c.cpus, c.mem = older(c.cpus, c.Get("vcpus")), older(c.mem, c.Get("memory"))
	if c.mem == nil {
		c.Peek("memory").Refuse("is required", c.FixMissing("memory", `add {"type": "MEMORY", "value": "4096"} to resourceRequirements`))
	}
	c.args = b.readCommand(c.Get("command"))
	c.write(app, extension)
	return true
}

// older returns a resource's entry in resourceRequirements, or else its older field.
func older(requirement *doc.Node, field doc.Value) *doc.Node {
	if !field.Given() || field.Is("0") {
		return requirement
	}
	if requirement != nil && !field.Is(requirement.Text) {
		field.Warn("ignored; resourceRequirements gives another amount, which is used")
	}
	return cmp.Or(requirement, number(field), field.Node())
}

var (
	wholeReference = regexp.MustCompile(`^Ref::([\w.-]+)$`)
	// reference also matches the braces that tfmesos would take for a parameter of the same name.
	reference = regexp.MustCompile(`Ref::\w+(-\w+)*|\$?\{\w+\}`)
)

// readCommand returns args, with {name} for each Ref::name.
func (b *batchJob) readCommand(v doc.Value) *doc.Node {
	var args []*doc.Node
	for _, word := range v.Words(`["python", "train.py"]`) {
		if whole := wholeReference.FindStringSubmatch(word); whole != nil {
			args = append(args, v.NewText(b.placeholder(v, whole[1])))
			continue
		}
		args = append(args, v.NewText(reference.ReplaceAllStringFunc(word, func(match string) string {
			name, isReference := strings.CutPrefix(match, "Ref::")
			_, known := b.defaults[strings.Trim(name, "{}")]
			switch {
			case isReference && known:
				v.Warn(diag.Quote(match) + " is replaced inside a longer word too, though AWS describes only whole words")
				return b.placeholder(v, name)
			case isReference:
				v.Warn(diag.Quote(match) + " stays as it is, since it is inside a longer word and parameters does not list it")
			case known:
				v.Warn(diag.Quote(match) + " is replaced by the parameter of that name, as Ref:: is")
			}
			return match
		})))
	}
	return v.NewList(args...).OrNil()
}

// placeholder declares a parameter. Its name must suit a variable, since --set makes it one.
func (b *batchJob) placeholder(at doc.Value, name string) string {
	variable := sweep.Respell(name)
	if !b.used[name] {
		b.used[name] = true
		value, known := b.defaults[name]
		if !known {
			value = at.Missing()
		}
		if variable != name {
			value.Warn(fmt.Sprintf("the parameter %s is called %s here, as in --set %[2]s=VALUE", diag.Quote(name), variable))
		}
		b.parameters.Add(variable, value.Node())
	}
	return "{" + variable + "}"
}
