package marathon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
)

// object is a JSON object whose values are kept as they were sent, for package spec to check.
type object map[string]json.RawMessage

// readObject leaves out nulls, which Marathon takes as absent. At is the object's path, for messages.
func readObject(data json.RawMessage, at string) (object, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return nil, invalid(invalidJSON, at, "must be an object")
	}
	o := object{}
	for decoder.More() {
		token, _ := decoder.Token() // data is valid JSON
		key, _ := token.(string)
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil || o[key] != nil {
			return nil, invalid(invalidJSON, path.Join(at, key), "given twice; keep one of the two")
		}
		if string(value) != "null" {
			o[key] = value
		}
	}
	return o, nil
}

// readObjects reads a list of objects, which may be missing.
func readObjects(data json.RawMessage, at string) ([]object, error) {
	if data == nil || string(data) == "null" {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if first, err := decoder.Token(); err != nil || first != json.Delim('[') {
		return nil, invalid(invalidJSON, at, "must be a list")
	}
	var objects []object
	for i := 0; decoder.More(); i++ {
		if i == maxListed {
			return nil, tooMany(at)
		}
		var item json.RawMessage
		_ = decoder.Decode(&item) // data is valid JSON
		o, err := readObject(item, fmt.Sprintf("%s(%d)", at, i))
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// maxListed bounds the apps of one request, each of which is looked up and completed before the parser's limits apply.
const maxListed = 25_000

func tooMany(at string) error {
	return invalid(invalidObject, at, "a request may list %d apps or groups; split it into several", maxListed)
}

func (r *request) object() (object, error) {
	body, err := r.json()
	if err != nil {
		return nil, err
	}
	return readObject(body, "/")
}

func (r *request) objects() ([]object, error) {
	body, err := r.json()
	if err != nil {
		return nil, err
	}
	return readObjects(body, "/")
}

// encode is for values that cannot fail to encode. It escapes no HTML, so that nothing grows on its way to the parser.
func encode(value any) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes())
}

// text returns a string, or any other value as it was written.
func (o object) text(key string) string {
	var text string
	if json.Unmarshal(o[key], &text) != nil {
		return string(o[key])
	}
	return text
}

// has reports whether the key has a value that says something.
func (o object) has(key string) bool {
	value := bytes.Join(bytes.Fields(o[key]), nil)
	return !slices.Contains([]string{"", `""`, "[]", "{}"}, string(value))
}

// only reports whether the object says nothing but the key, and perhaps its id.
func (o object) only(key string) bool {
	for other := range o {
		if other != key && other != "id" {
			return false
		}
	}
	return o[key] != nil
}

// id returns the object's own id, made absolute in a group.
func (o object) id(group string) string {
	if id := o.text("id"); path.IsAbs(id) {
		return path.Clean(id)
	}
	return path.Join(group, o.text("id"))
}

// alternatives are pairs of keys of which an app may have one, so that an update to one drops the other.
var alternatives = [][2]string{{"cmd", "args"}, {"ports", "portDefinitions"}, {"uris", "fetch"}, {"ipAddress", "networks"}}

// emptiable are the alternatives whose empty list says "none", in whichever spelling the app was stored.
var emptiable = []string{"ports", "portDefinitions", "fetch"}

// storedDefinition returns the app as it was sent, but for the instances that it has now.
func storedDefinition(spec *job.Spec) object {
	definition := object{}
	if json.Unmarshal(spec.Definition, &definition) == nil && spec.IsService() {
		definition["instances"] = encode(spec.Roles[0].Instances)
	}
	return definition
}

// merge returns the stored definition with the update's keys in place of its own.
func merge(stored, update object) object {
	merged := maps.Clone(stored)
	for _, pair := range alternatives {
		for i, key := range pair {
			if update.has(key) || update[key] != nil && slices.Contains(emptiable, key) {
				delete(merged, pair[1-i])
			}
		}
	}
	maps.Copy(merged, update)
	return merged
}

// keepUnshown restores the keys that replies leave out, in a definition that a client has read and sent back.
// Such a definition has versionInfo.
func keepUnshown(who auth.Identity, definition object, before *app) (object, error) {
	switch err := who.CheckJob(auth.Change, auth.Of(&before.spec)); {
	case err != nil || !definition.has("versionInfo"):
		return definition, err
	case before.spec.Definition == nil:
		return nil, failure(http.StatusConflict, "App '%s' came as a job file, and replies do not show all of it; "+
			"send its whole definition, without versionInfo", before.spec.ID)
	}
	unshown := storedDefinition(&before.spec)
	for key := range before.definition(who) {
		delete(unshown, key)
	}
	return merge(unshown, definition), nil
}

// hidePassword returns a URI as replies show it.
func hidePassword(uri string) string {
	if parsed, err := url.Parse(uri); err == nil {
		if _, has := parsed.User.Password(); has {
			return parsed.Redacted()
		}
	}
	return uri
}

// restorePasswords undoes hidePassword in a definition that a client has read and sent back.
func restorePasswords(definition object, before *job.Spec) {
	for _, role := range before.Roles {
		for _, fetch := range role.Fetch {
			hidden := hidePassword(fetch.URI)
			for _, key := range []string{"fetch", "uris"} {
				var plain any // a client may escape the text in its own way
				if hidden != fetch.URI && json.Unmarshal(definition[key], &plain) == nil {
					definition[key] = bytes.ReplaceAll(encode(plain), encode(hidden), encode(fetch.URI))
				}
			}
		}
	}
}

// complete makes an app what is stored and parsed: without a reply's keys, and with the
// defaults in which Marathon differs from a job file. Before is the app that it updates, or nil.
func complete(definition object, before *app) object {
	definition = maps.Clone(definition)
	for _, key := range keys.Reply {
		delete(definition, key)
	}
	if before != nil {
		restorePasswords(definition, &before.spec)
	}
	extension := object{}
	if definition["tfmesos"] != nil {
		var err error
		if extension, err = readObject(definition["tfmesos"], ""); err != nil {
			return definition // the parser says what is wrong
		}
	}
	// Experiments that never ended would keep the rest of their sweep waiting.
	if extension["restart"] == nil && !extension.has("sweep") && (!extension.has("array") || extension.text("array") == "0") {
		extension["restart"] = encode(job.RestartAlways)
		definition["tfmesos"] = encode(extension)
	}
	if definition["backoffFactor"] == nil && strings.EqualFold(extension.text("restart"), string(job.RestartAlways)) {
		definition["backoffFactor"] = encode(1.15)
	}
	return definition
}

// parse reads an app, a group or a list, which contains these definitions.
func (s *Server) parse(r *request, file any, definitions map[string]object) ([]job.Spec, error) {
	parsed, err := spec.Submission{Name: "request", Data: encode(file), Settings: s.Control.Rules().Jobs}.Parse()
	if err == nil {
		err = s.Control.ResolveDependencies(r.who, parsed.Jobs)
	}
	if err == nil {
		err = s.expandGroups(parsed.Jobs)
	}
	if err == nil { // for their order
		err = s.Control.ResolveDependencies(r.who, parsed.Jobs)
	}
	if err != nil {
		return nil, err
	}
	for i := range parsed.Jobs {
		jobSpec := &parsed.Jobs[i]
		definition := maps.Clone(definitions[jobSpec.ID])
		if definition == nil { // the parser also knows groups, replies and other systems' files
			return nil, invalid(invalidObject, "/", "must be one Marathon app; send a group to /v2/groups, and other files with tfmesos submit")
		}
		// Replies fill in the default cpus, which must not size the thread pools of an app that is read and sent back.
		if before, role := s.lookUp(jobSpec.ID), &jobSpec.Roles[0]; before != nil && before.spec.Roles[0].CPUs == role.CPUs {
			role.Threads = min(role.Threads, before.spec.Roles[0].Threads)
		}
		// So that the app means the same without its group.
		definition["id"], definition["dependencies"] = encode(jobSpec.ID), encode(jobSpec.WrittenDependencies())
		jobSpec.Definition = encode(definition)
	}
	s.warn(r, parsed.Warnings)
	return parsed.Jobs, nil
}

// maxWarnings and maxWarningSize keep a reply's headers within what proxies allow.
const maxWarnings, maxWarningSize = 8, 400

func (s *Server) warn(r *request, warnings []string) {
	for i, warning := range warnings {
		warning = strings.TrimPrefix(warning, "request:1: ")
		s.Log.WithField("route", r.URL.Path).Warn(warning)
		if i < maxWarnings {
			quoted := strconv.QuoteToASCII(warning[:min(len(warning), maxWarningSize)])
			r.w.Header().Add("Warning", "299 tfmesos "+quoted)
		}
	}
}
