// Package aws translates AWS Batch job definitions and ECS task definitions into job files.
//
// It builds a tree for package jobfile, so a translated job gets every check that any
// other does, and tfmesos convert prints just what submit runs. Each node keeps the line
// and field that it came from.
package aws

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
)

const maxDefinitions = 1000

// Terms puts the advice of package jobfile in the words of an AWS definition.
var Terms = strings.NewReplacer(
	`set "gpus": 1 to get one`, `add `+gpuExample+` to resourceRequirements to get one`,
	`set "mem": 4096 or more`, `give it 4096 MiB or more`,
	`"gpus"`, `resourceRequirements`,
	`name one, or remove "container" to run the command directly on a machine`, `name one here, or with --image`,
	`remove this parameter`, `remove it`,
)

// ownKeys are the objects whose keys are the author's, and not AWS's.
var ownKeys = []string{"parameters", "tags", "dockerLabels", "options", "labels", "driverOpts", "tfmesos"}

var (
	batchKeys = []string{"jobDefinitionName", "containerProperties", "nodeProperties", "ecsProperties", "eksProperties"}
	ecsKeys   = []string{"containerDefinitions", "family"}
	replyKeys = []string{"jobDefinitions", "taskDefinition", "jobDefinition", "jobQueue"}
)

// has also finds a key with a capital, as CloudFormation and Terraform allow.
func has(v doc.Value, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return v.Has(key) || v.Has(strings.ToUpper(key[:1])+key[1:]) })
}

// Recognises reports whether root is one of AWS's files, or a list that starts with one.
func Recognises(root doc.Value) bool {
	if root.Kind() == doc.List {
		items := root.Items("")
		return len(items) > 0 && items[0].Kind() == doc.Object && Recognises(items[0])
	}
	return !has(root, "id", "apps") && (has(root, batchKeys...) || has(root, ecsKeys...) || has(root, replyKeys...) || isContainer(root))
}

// isContainer recognises a container on its own, as Terraform's container_properties and container_definitions contain it.
func isContainer(v doc.Value) bool {
	return has(v, "image") && !has(v, "cmd", "cpus", "mem", "gpus") &&
		has(v, "vcpus", "cpu", "memory", "memoryReservation", "resourceRequirements", "essential", "portMappings", "jobRoleArn")
}

// Translate returns an app, or a list of them. The file's name stands in for a definition that has none.
// It returns nil if it refused every definition.
func Translate(root doc.Value, fileName string) *doc.Node {
	root = root.Uncapitalised(ownKeys...)
	t := translator{fallbackName: strings.TrimSuffix(path.Base(fileName), path.Ext(fileName))}
	definitions := root.OneOrMany()
	switch {
	case root.Kind() == doc.List:
		if isContainer(definitions[0]) && definitions[0].Has("name") {
			return t.ecs(root.Under("containerDefinitions"))
		}
	case root.Has("jobDefinitions"):
		reply, _ := root.Fields("", nil)
		if definitions = reply.Get("jobDefinitions").Items(`[{"jobDefinitionName": …}]`); len(definitions) == 0 {
			reply.Peek("jobDefinitions").Refuse("the reply has no definition", "check the name and the region that describe-job-definitions was given")
		}
		warnIgnored(reply, ignoredInReply)
		reply.Skip("responseMetadata")
		reply.Close()
	}
	if definitions = latest(definitions); len(definitions) > maxDefinitions {
		root.Refuse(fmt.Sprintf("the file has %d definitions, and may have %d", len(definitions), maxDefinitions), "split them over several files")
		return nil
	}
	var apps []*doc.Node
	for _, definition := range definitions {
		if app := t.definition(definition); app != nil {
			apps = append(apps, app)
		}
	}
	if len(apps) == 1 {
		return apps[0]
	}
	return root.NewList(apps...).OrNil()
}

type translator struct {
	fallbackName string
	// These count what is in the roles of multi-node jobs, where one container may stand many times.
	nodeValues, nodeBytes int
}

func (t *translator) definition(v doc.Value) *doc.Node {
	switch {
	case v.Peek("taskDefinition").Kind() == doc.Object:
		reply, _ := v.Fields("", nil)
		defer reply.Close()
		reply.Skip("responseMetadata")
		return t.ecs(reply.Get("taskDefinition").With(reply.Get("tags")))
	case v.Peek("jobDefinition").Kind() == doc.Object:
		reply, _ := v.Fields("", nil)
		defer reply.Close()
		return t.batch(reply.Get("jobDefinition"))
	case has(v, batchKeys...) && !v.Has("jobDefinition"):
		return t.batch(v)
	case has(v, ecsKeys...):
		return t.ecs(v)
	case has(v, replyKeys...):
		v.Refuse("this is a request to run an AWS definition, or a report on such a run, and it only names the definition",
			"submit the definition itself, with --set for its parameters and --array for an array")
	case isContainer(v) && v.Has("name"):
		return t.ecs(v.Listed().Under("containerDefinitions"))
	case isContainer(v):
		return t.batch(v.Under("containerProperties"))
	default:
		v.Refuse("this is no AWS definition, though the first in the file is", "put it in a file of its own")
	}
	return nil
}

// latest keeps one revision of each Batch definition, as Batch does for a job that names none: the highest that is active.
func latest(definitions []doc.Value) []doc.Value {
	rank := func(v doc.Value) float64 {
		revision, _ := v.Peek("revision").AsNumber()
		if v.Peek("status").Is("INACTIVE") {
			return -1 / (revision + 1)
		}
		return revision
	}
	var kept []doc.Value
	index := map[string]int{}
	for _, v := range definitions {
		name, _ := v.Peek("jobDefinitionName").Text()
		i, seen := index[name]
		if !seen || name == "" || !v.Has("revision") {
			index[name], kept = len(kept), append(kept, v)
			continue
		}
		if rank(v) > rank(kept[i]) {
			v, kept[i] = kept[i], v
		}
		v.Warn(fmt.Sprintf("revision %s is left out; of each definition, only the latest active one runs", v.Peek("revision").Describe()))
	}
	return kept
}

var validName = regexp.MustCompile(`^[\w-]*$`)

// newApp starts an app. Its id is the definition's name, in the letters that an id may have.
func (t *translator) newApp(definition, name doc.Value) *doc.Node {
	text, _ := name.Text()
	id := jobfile.Respell("/" + strings.ReplaceAll(cmp.Or(text, t.fallbackName), "/", "-"))
	if !validName.MatchString(text) {
		name.Warn(fmt.Sprintf("AWS would not take %s for a name; the job's id is %s", name.Describe(), id))
	}
	return definition.NewObject().Add("id", name.NewText(id))
}

// withOwn adds to a translated extension the tfmesos key of the definition itself, whose values win.
func withOwn(definition *doc.Fields, extension *doc.Node) *doc.Node {
	own := definition.Get("tfmesos")
	extension.Children = slices.DeleteFunc(extension.Children, func(n *doc.Node) bool { return own.Has(n.Key) })
	for _, member := range own.Members(`{"check": "report"}`) {
		extension.Add(member.Key(), member.Node())
	}
	return extension.OrNil()
}

// runOnce keeps a lost task from running again, as AWS does, unless the definition's own tfmesos key says otherwise.
func runOnce(definition *doc.Fields, extension *doc.Node) {
	if own := definition.Peek("tfmesos"); !own.Has("retries") {
		extension.Add("restart", own.NewText("never"))
	}
}

// required refuses a field that is missing, and reports whether it is there.
func required(f *doc.Fields, key, fix string) bool {
	v := f.Get(key)
	if v.Empty() {
		v.Refuse("is required", f.FixMissing(key, fix))
	}
	return !v.Empty()
}

// each reads the objects of a list, and refuses the keys that read did not ask for.
func each(list doc.Value, example string, read func(*doc.Fields)) {
	for _, f := range list.Objects(example, nil) {
		if f.Len() > 0 {
			read(f)
			f.Close()
		}
	}
}

// text returns a field, or "" if it is missing or was refused.
func text(f *doc.Fields, key string) string {
	value, _ := f.Get(key).Text()
	return value
}

// number is given for a field that AWS quotes and a job file does not.
func number(v doc.Value) *doc.Node {
	if n, ok := v.AsNumber(); ok && !math.IsInf(n, 0) {
		return v.NewNumber(n)
	}
	return given(v)
}

// given returns v for another reader to check, or nil if it is missing.
func given(v doc.Value) *doc.Node {
	if !v.Given() {
		return nil
	}
	return v.Node()
}
