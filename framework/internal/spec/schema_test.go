package spec_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

const (
	schemaFile   = "framework/internal/spec/job.schema.json"
	updateTables = "go test ./framework/internal/spec -run TestTheReferenceListsEveryField -update"
)

type object = map[string]any

// field is one property of the schema.
type field struct {
	// path has [] for an item of a list, and * for a name of the user's.
	path   string
	schema doc.Value
	// resolved is what schema refers to, or else schema itself.
	resolved doc.Value
	// repeated is set on a field that the schema describes in another place.
	repeated bool
	// in returns a job file in which the field has a value, or has none if that is nil.
	in func(value any) object
}

func (f field) text(key string) string {
	text, _ := f.schema.Peek(key).Text()
	return text
}

func plain(t testing.TB, v doc.Value) any {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(v.Node().JSON())))
	require.NoError(t, err)
	return value
}

// schemaFields lists the fields of one of the schema's definitions, in order.
func schemaFields(t testing.TB, definition string, file object) []field {
	report := diag.NewReport(schemaFile)
	tree, ok := doc.ParseJSON(spec.Schema, report)
	require.True(t, ok, report.Err())
	root := doc.Root(tree, report)
	require.NoError(t, report.Err())

	resolve := func(schema doc.Value) doc.Value {
		if ref, ok := schema.Peek("$ref").Text(); ok {
			schema = root
			for _, key := range strings.Split(ref, "/")[1:] {
				schema = schema.Peek(key)
			}
			require.True(t, schema.Given(), ref)
		}
		return schema
	}
	var fields []field
	var walk func(f field, base object)
	walk = func(f field, base object) {
		if ref := f.text("$ref"); ref != "" {
			if f.repeated = f.repeated || strings.Contains(ref, "/properties/"); ref == "#/definitions/app" || ref == "#/definitions/group" {
				return
			}
			f.schema = resolve(f.schema)
		}
		if examples := f.schema.Peek("examples").Items(""); len(examples) > 0 {
			base, _ = plain(t, examples[0]).(object)
		}
		with := func(key string) func(any) object {
			return func(value any) object {
				filled := object{}
				maps.Copy(filled, base)
				if filled[key] = value; value == nil {
					delete(filled, key)
				}
				return f.in(filled)
			}
		}
		for _, property := range f.schema.Peek("properties").Members("") {
			child := field{strings.TrimPrefix(f.path+"."+property.Key(), "."), property, resolve(property), f.repeated, with(property.Key())}
			fields = append(fields, child)
			if definition == "group" && child.path == "tfmesos" { // its keys are an app's
				continue
			}
			inner, _ := base[property.Key()].(object)
			walk(child, inner)
		}
		if items := f.schema.Peek("items"); items.Given() {
			walk(field{f.path + "[]", items, items, f.repeated, func(value any) object { return f.in([]any{value}) }}, nil)
		}
		if values := f.schema.Peek("additionalProperties"); values.Kind() == doc.Object {
			walk(field{f.path + ".*", values, values, f.repeated, with(anyName)}, nil)
		}
	}
	walk(field{schema: root.Peek("definitions").Peek(definition), in: func(value any) object { return value.(object) }}, file)
	return fields
}

// anyName stands for a name of the user's. It suits a role, a secret and a ulimit.
const anyName = "stack"

// A service reads fields that another job only warns of.
func appFields(t testing.TB, restart string) []field {
	return schemaFields(t, "app", object{
		"id": "a", "cmd": "true", "container": object{"docker": object{"image": "tf"}}, "tfmesos": object{"restart": restart},
	})
}

func groupFields(t testing.TB) []field {
	return schemaFields(t, "group", object{"id": "g", "groups": []any{}})
}

var (
	listIndex = regexp.MustCompile(`\[\d+\]`)
	userName  = regexp.MustCompile(`\.` + anyName + `\b`)
)

func general(path string) string {
	return strings.TrimPrefix(userName.ReplaceAllString(listIndex.ReplaceAllString(path, "[]"), ".*"), ".")
}

// Each field is given as an object, a list of objects and a map of them, so that the reader shows whatever it would look for inside.
func TestTheSchemaHasTheFieldsThatTheReaderKnows(t *testing.T) {
	for definition, fields := range map[string][]field{
		"app": slices.Concat(appFields(t, "never"), appFields(t, "always")), "group": groupFields(t),
	} {
		inSchema, known := map[string]bool{}, map[string]bool{}
		for _, f := range fields {
			inSchema[f.path] = true
			inside := object{"?": 1}
			probes := []any{inside}
			if !f.repeated && f.path != "apps" && f.path != "groups" {
				probes = append(probes, []any{inside}, object{anyName: inside})
			}
			for _, probe := range probes {
				spec.Known(toJSON(t, f.in(probe)), func(path, key string) { known[general(path+"."+key)] = true })
			}
		}
		for _, path := range slices.Sorted(maps.Keys(known)) {
			if !inSchema[path] {
				t.Errorf("the reader knows %s, and the schema lacks it. In %s, add a line with its type and description under "+
					"definitions.%s (for tfmesos.KEY, definitions.tfmesos; for a role's key, a $ref in definitions.role). Then run: %s",
					path, schemaFile, definition, updateTables)
			}
		}
		for _, path := range slices.Sorted(maps.Keys(inSchema)) {
			if !known[path] {
				t.Errorf("%s has %s, and the reader does not know it. Remove it there, and run: %s", schemaFile, path, updateTables)
			}
		}
	}
}

func TestTheSchemaHasTheReadersBoundsAndDefaults(t *testing.T) {
	for _, f := range appFields(t, "always") {
		if f.repeated {
			continue
		}
		parse := func(value any) (spec.Result, error) { return spec.Parse("job.json", []byte(toJSON(t, f.in(value)))) }
		refused := func(value any) bool {
			_, err := parse(value)
			invalid := &spec.Error{}
			return errors.As(err, &invalid) && slices.ContainsFunc(invalid.Problems, func(p spec.Problem) bool {
				return general(p.Field) == f.path && (strings.HasPrefix(p.Message, "must be") || strings.Contains(p.Message, "not a known value"))
			})
		}
		for bound, step := range map[string]float64{"minimum": -1, "maximum": 1} {
			if n, ok := f.schema.Peek(bound).AsNumber(); ok {
				if f.text("type") == "number" {
					step /= 1024
				}
				assert.True(t, !refused(n) && refused(n+step), "%s: the %s of %s is not the reader's", schemaFile, bound, f.path)
			}
		}
		for _, option := range f.schema.Peek("enum").Items("") {
			assert.True(t, !refused(plain(t, option)) && refused("?"), "%s: the enum of %s is not the reader's", schemaFile, f.path)
		}
		if usual := f.schema.Peek("default"); usual.Given() {
			given, err := parse(plain(t, usual))
			require.NoError(t, err, f.path)
			absent, _ := parse(nil)
			assert.Equal(t, absent.Jobs, given.Jobs, "%s: the default of %s is not the reader's", schemaFile, f.path)
		}
	}
}

func TestAnEditorAcceptsGoodFilesAndMarksMistakes(t *testing.T) {
	decode := func(text string) any {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		require.NoError(t, err)
		return value
	}
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("job.schema.json", decode(spec.Schema)))
	schema, err := compiler.Compile("job.schema.json")
	require.NoError(t, err)

	good := []string{everyField, gangSweep, "[" + app(`"$schema": "job.schema.json"`) + "]", fullBatch, fullECS, multiNode}
	for _, pattern := range []string{"*.json", "*/job.json"} {
		examples, _ := filepath.Glob("../../../examples/" + pattern)
		require.NotEmpty(t, examples)
		for _, name := range examples {
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			good = append(good, string(data))
		}
	}
	for _, file := range good {
		converted, _, err := spec.Submission{Data: []byte(file)}.Convert()
		require.NoError(t, err)
		assert.NoError(t, schema.Validate(decode(string(converted))), file)
	}
	for _, file := range []string{
		app(`"gpu": 1`), app(`"gpus": 0.5`), `{"cmd": "true"}`, `{"apps": [` + docker(`"forcePull": true`) + `]}`, extended(`"roles": {"ps": {"mem": -1}}`),
	} {
		assert.Error(t, schema.Validate(decode(file)), file)
	}
}
