// Package config reads the file that contains a cluster's settings, apart from its jobs.
package config

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
	"github.com/tfmesos/tfmesos/framework/internal/registry"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
	"github.com/tfmesos/tfmesos/framework/internal/webhook"
)

const (
	maxSize = 1 << 20
	example = `{"server": "http://scheduler:8080"}`
)

// ResourceName matches the name of a Mesos resource.
var ResourceName = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)

// File is a config file. What it does not set is zero, and its paths are absolute.
type File struct {
	Path string
	// Warnings each name the file, line and field.
	Warnings []string
	// Unread is the system's file, if that would have been read but this account may not.
	Unread string
	// Blank is set for a file with nothing but space and comments, and Stream for a pipe or a device, which cannot be read again.
	Blank, Stream bool

	Server, TokenFile string
	Listen, Data      string
	KeepFor           *time.Duration
	KeepRuns          *int
	Artifacts         Artifacts

	// Master is a list with commas.
	Master                string
	Principal, SecretFile string
	MesosTLS              mesos.TLSFiles
	Roles                 []string
	Name, User            string
	Advertise, Executor   string
	GPUResource           string
	OutputRoot            string
	UnreachableTimeout    *time.Duration

	// Jobs never has an Image, which is the command line's to set.
	Jobs spec.Settings

	Registries   map[string]registry.Source
	DockerConfig string
	Prepull      []string

	Sharing sharing.Config
	// Webhooks lack their Keys, which Receivers reads.
	Webhooks []webhook.Receiver
	// Audit is nil if the file does not bound the audit log.
	Audit *audit.Retention
	Access

	lines map[string]int
}

// Where names a key and its place, as "file:line: key".
func (f *File) Where(key string) string { return fmt.Sprintf("%s:%d: %s", f.Path, f.lines[key], key) }

var hints = doc.Hints{
	"url": "server", "masters": "master", "roles": "role", "defaultimage": "image", "images": "prepull",
	"parameters": "dockerParameters", "dockeroptions": "dockerParameters", "docker": "dockerParameters",
	"registry": "registries", "logins": "registries", "auths": "registries", "datadir": "data",
	"policies": "policy", "tokenpath": "tokenFile", "secrets": "secretsDir", "cafile": "serverCa", "certfile": "tlsCert", "keyfile": "tlsKey",
	"output": "outputRoot", "outputdir": "outputRoot", "hooks": "webhooks", "notifications": "webhooks",
}

// Parse reads the file at path, whose content is data. Any error about the content is a *spec.Error.
func Parse(path string, data []byte) (File, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return File{}, err
	}
	file, report := File{Path: path, lines: map[string]int{}}, diag.NewReport(path)
	if tree, ok := parseTree(data, report); ok {
		file.read(doc.Root(tree, report), folder(dir))
	} else {
		file.Blank = true
	}
	if err := report.Err(); err != nil {
		return File{Warnings: report.Warnings()}, err
	}
	file.Warnings = report.Warnings()
	return file, nil
}

// parseTree is not ok for a file that was refused, nor for one that says nothing.
func parseTree(data []byte, report *diag.Report) (*doc.Node, bool) {
	if len(data) > maxSize {
		report.Refuse(diag.Pos{}, "", fmt.Sprintf("the file is larger than %d MiB", maxSize>>20), "check that it is a config file, such as "+example)
		return nil, false
	}
	text, ok := doc.Decode(data, report)
	if !ok || doc.Blank(text) {
		return nil, false
	}
	return parseHidingSecrets(text, report)
}

func (f *File) read(root doc.Value, dir folder) {
	if root.Kind() == doc.String || root.Kind() == doc.Number { // perhaps the token's file, so it is not quoted
		root.Refuse("a config file must be an object", "write it like "+example)
		return
	}
	top, ok := root.Fields(example, hints)
	if !ok {
		return
	}
	if top.Has("apps") || top.Has("id") && (top.Has("cmd") || top.Has("args") || top.Has("container")) {
		top.Refuse("this is a job file, not a config file", "give it to submit as an argument; a config file is like "+example)
		return
	}
	defer top.Close()
	for _, member := range top.Members(example) {
		f.lines[member.Key()] = member.Line()
	}
	refuseSecrets(top, `put it in a file that only you can read, and name that with "tokenFile" (the server's token), `+
		`"secretFile" (the principal's secret) or a registry's "passwordFile"`)

	f.Server, f.TokenFile = readServer(top.Get("server")), dir.path(top.Get("tokenFile"))
	f.Listen, f.Data = readListen(top.Get("listen")), dir.path(top.Get("data"))
	f.Master, f.Roles = readMaster(top.Get("master")), commaList(top.Get("role"))
	f.Principal, f.SecretFile = text(top.Get("principal")), dir.path(top.Get("secretFile"))
	f.MesosTLS = mesos.TLSFiles{CA: readMesosCA(top.Get("mesosCa"), dir), Cert: dir.path(top.Get("mesosCert")), Key: dir.path(top.Get("mesosKey"))}
	f.Name, f.User = text(top.Get("name")), text(top.Get("user"))
	f.Advertise, f.Executor = text(top.Get("advertise")), dir.path(top.Get("executor"))
	f.GPUResource, f.OutputRoot = readGPUResource(top.Get("gpuResource")), dir.path(top.Get("outputRoot"))
	f.KeepFor, f.KeepRuns = readKeepFor(top.Get("keepFor")), readKeepRuns(top.Get("keepRuns"))
	f.Audit = readAudit(top.Get("audit"))
	f.Artifacts = readArtifacts(top.Get("artifacts"), dir)
	f.UnreachableTimeout = readDuration(top.Get("unreachableTimeout"))
	f.Sharing = readSharing(top.Get("sharing"))

	f.Jobs = task.ReadSettings(top.Get("volumes"), top.Get("dockerParameters"), dir.path)
	f.Jobs.DefaultImage = task.ReadImage(top.Get("image"))
	f.readAccess(top, dir)
	f.readWebhooks(top.Get("webhooks"), dir)
	f.Registries, f.DockerConfig = readRegistries(top.Get("registries"), dir), readDockerConfig(top.Get("dockerConfig"), dir)
	for _, item := range oneOrMore(top.Get("prepull")) {
		f.Prepull = append(f.Prepull, task.ReadImage(item))
	}
}

func text(v doc.Value) string {
	if v.Empty() {
		return ""
	}
	s, _ := v.Text()
	return strings.TrimSpace(s)
}

// oneOrMore returns the items of a list, or else the value itself, less what is empty.
func oneOrMore(v doc.Value) []doc.Value {
	var values []doc.Value
	if v.Kind() == doc.List {
		for _, item := range v.Items("") {
			values = append(values, oneOrMore(item)...)
		}
	} else if !v.Empty() {
		values = append(values, v)
	}
	return values
}

// commaList reads a list, or text with commas as on the command line.
func commaList(v doc.Value) []string {
	var words []string
	for _, item := range oneOrMore(v) {
		for word := range strings.SplitSeq(text(item), ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, word)
			}
		}
	}
	return words
}

func readServer(v doc.Value) string {
	server := text(v)
	if strings.Contains(server, "@") {
		v.Refuse(inlineSecret, `give the address alone, and name the file that holds the server's token with "tokenFile"`)
	} else if _, err := client.New(server); server != "" && err != nil {
		v.Refuse(v.Describe()+" is not a server's address", `give one such as "http://scheduler:8080"`)
	}
	return server
}

func readListen(v doc.Value) string {
	listen := text(v)
	_, port, _ := net.SplitHostPort(listen)
	if _, err := strconv.ParseUint(port, 10, 16); listen != "" && err != nil {
		v.Refuse(v.Describe()+" is not HOST:PORT", `give one such as "127.0.0.1:8080", or ":8080" for every address`)
	}
	return listen
}

func readMaster(v doc.Value) string {
	list := strings.Join(commaList(v), ",")
	if err := mesos.CheckMasters(list); list != "" && err != nil {
		v.Refuse("not a usable master", inFileTerms.Replace(err.Error()))
	}
	return list
}

func readMesosCA(v doc.Value, dir folder) string {
	if v.Kind() == doc.String && text(v) == mesos.SystemCA {
		return mesos.SystemCA
	}
	return dir.path(v)
}

var inFileTerms = strings.NewReplacer("--principal", `"principal"`, "--secret-file", `"secretFile"`)

func readGPUResource(v doc.Value) string {
	name := text(v)
	if name != "" && !ResourceName.MatchString(name) {
		v.Refuse(v.Describe()+" is not a resource's name", fmt.Sprintf("give one such as %q", gpu.DefaultResource))
	}
	return name
}

var timeoutRange = doc.Range{Max: 365 * 24 * 60 * 60, Fix: `give seconds, such as 300, or a duration such as "5m"`}

func readDuration(v doc.Value) *time.Duration {
	if v.Empty() {
		return nil
	}
	return new(time.Duration(v.Seconds(0, timeoutRange)) * time.Second)
}
