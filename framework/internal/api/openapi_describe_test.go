package api_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

type members = map[string]any

// inspect visits every node of a package's source, but for its tests.
func inspect(t *testing.T, dir string, visit func(ast.Node)) {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			require.NoError(t, err)
			for node := range ast.Preorder(file) {
				visit(node)
			}
		}
	}
}

// describer makes schemas of client's types, with their comments.
type describer struct {
	comments map[string]string   // by Type, or Type.Field
	values   map[string][]string // the constants of each type
	tagged   map[string]bool     // the types that have JSON tags
	schemas  members
}

func newDescriber(t *testing.T) *describer {
	d := &describer{comments: map[string]string{}, values: map[string][]string{}, tagged: map[string]bool{}, schemas: members{}}
	inspect(t, "../../client", func(node ast.Node) {
		declaration, _ := node.(*ast.GenDecl)
		for i := 0; declaration != nil && i < len(declaration.Specs); i++ {
			switch spec := declaration.Specs[i].(type) {
			case *ast.TypeSpec:
				d.noteType(spec, cmp.Or(spec.Doc, declaration.Doc))
			case *ast.ValueSpec:
				if kind, named := spec.Type.(*ast.Ident); named && declaration.Tok == token.CONST {
					d.values[kind.Name] = append(d.values[kind.Name], strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`))
				}
			}
		}
	})
	return d
}

func (d *describer) noteType(spec *ast.TypeSpec, doc *ast.CommentGroup) {
	d.comments[spec.Name.Name] = doc.Text()
	fields, _ := spec.Type.(*ast.StructType)
	for i := 0; fields != nil && i < len(fields.Fields.List); i++ {
		field := fields.Fields.List[i]
		if field.Tag != nil && spec.Name.IsExported() {
			d.tagged[spec.Name.Name] = true
		}
		for _, name := range field.Names {
			d.comments[spec.Name.Name+"."+name.Name] = field.Doc.Text()
		}
	}
}

func (d *describer) comment(schema members, key string) members {
	if text := strings.Join(strings.Fields(d.comments[key]), " "); text != "" {
		schema["description"] = text
	}
	return schema
}

func (d *describer) schema(t reflect.Type) members {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return members{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[json.RawMessage](), kind == reflect.Interface:
		return members{}
	case kind == reflect.Pointer:
		return d.schema(t.Elem())
	case kind == reflect.Slice:
		return members{"type": "array", "items": d.schema(t.Elem())}
	case kind == reflect.Map:
		return members{"type": "object", "additionalProperties": d.schema(t.Elem())}
	case kind == reflect.Struct:
		if d.schemas[t.Name()] == nil {
			object := d.comment(members{"type": "object", "properties": members{}, "required": []string{}}, t.Name())
			d.schemas[t.Name()] = object
			d.addFields(object, t)
		}
		return members{"$ref": "#/components/schemas/" + t.Name()}
	case kind == reflect.String && d.values[t.Name()] != nil: // no enum, since more may be added
		return members{"type": "string", "examples": d.values[t.Name()]}
	case kind == reflect.String:
		return members{"type": "string"}
	case kind == reflect.Bool:
		return members{"type": "boolean"}
	case kind == reflect.Float64:
		return members{"type": "number"}
	}
	return members{"type": "integer"}
}

func (d *describer) addFields(object members, t reflect.Type) {
	delete(d.tagged, t.Name())
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous {
			d.addFields(object, field.Type)
		}
		if name == "" || name == "-" {
			continue
		}
		schema := d.schema(field.Type)
		if option == "" {
			object["required"] = append(object["required"].([]string), name)
		}
		if option == "" && (field.Type.Kind() == reflect.Pointer || field.Tag.Get("nullable") == "true") && !strings.HasSuffix(t.Name(), "Request") {
			schema = members{"oneOf": []members{schema, {"type": "null"}}}
		}
		object["properties"].(members)[name] = d.comment(schema, t.Name()+"."+field.Name)
	}
}

func (d *describer) content(of any) members {
	switch text, isText := of.(string); {
	case text == jobFile:
		file := members{"schema": members{"type": []string{"object", "array"}, "description": "A job file. `tfmesos schema` prints its JSON Schema."}}
		return members{"application/json": file, "application/yaml": file, client.PartsType: members{}}
	case text == anyObject:
		return members{"application/json": members{"schema": members{"type": "object"}}}
	case text == client.EventsType:
		var data []members
		for _, of := range []any{client.Job{}, client.JobRef{}, client.LogSize{}, client.GPUList{}, client.Summary{}, client.Operation{}} {
			data = append(data, d.schema(reflect.TypeOf(of)))
		}
		return members{text: members{"schema": members{"description": "The data of each event that has any.", "anyOf": data}}}
	case isText:
		return members{text: members{}}
	}
	return members{"application/json": members{"schema": d.schema(reflect.TypeOf(of))}}
}

var (
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
	whoMay        = map[auth.Right]string{
		auth.Administer: "For admins.", auth.Own: "For the job's owner, and admins.", auth.Submit: "For any token that is not read-only.",
		auth.Change: "For the job's owner, its team, and admins.", auth.Results: "For the job's owner, its team, and admins; for any token if the job is shared.",
		auth.Read: "For any token.", auth.None: "Needs no token.",
	}
)

func (d *describer) operation(op operation) members {
	parameters := []members{}
	for _, match := range pathParameter.FindAllStringSubmatch(op.route, -1) {
		parameters = append(parameters, members{"name": match[1], "in": "path", "required": true, "schema": members{"type": "string"}})
	}
	for _, p := range op.query {
		schema := members{"type": p.kind}
		if p.kind == "array" {
			schema["items"] = members{"type": "string"}
		}
		parameters = append(parameters, members{"name": p.name, "in": "query", "description": p.text, "schema": schema})
	}
	if slices.Contains(keyed, op.id) {
		parameters = append(parameters, members{
			"name": client.IdempotencyKeyHeader, "in": "header", "schema": members{"type": "string", "maxLength": 255},
			"description": "A request that is sent again with its key is answered with the runs that it made the first time.",
		})
	}
	right := api.Rights()[op.route]
	described := members{
		"operationId": op.id, "summary": op.summary, "description": whoMay[right], "parameters": parameters,
		"responses": members{
			strconv.Itoa(op.status): members{"description": http.StatusText(op.status), "content": d.content(op.reply)},
			"default":               members{"$ref": "#/components/responses/Error"},
		},
	}
	if op.body != nil {
		described["requestBody"] = members{"content": d.content(op.body)}
	}
	return described
}

func (d *describer) document() members {
	paths := map[string]members{}
	for _, op := range operations {
		method, path, _ := strings.Cut(op.route, " ")
		if paths[path] == nil {
			paths[path] = members{}
		}
		paths[path][strings.ToLower(method)] = d.operation(op)
	}
	return members{
		"openapi": "3.1.0",
		"info": members{"title": "tfmesos", "version": "1", "description": "Runs TensorFlow jobs on their own GPUs, on Mesos. " +
			"The slashes of an id in a path may be escaped or not. Replies may gain fields, and states values."},
		"servers":  []members{{"url": "http://127.0.0.1:8080"}},
		"security": []members{{"token": []string{}}, {}},
		"paths":    paths,
		"components": members{
			"schemas":         d.schemas,
			"responses":       members{"Error": members{"description": "A refusal or a failure", "content": d.content(client.Error{})}},
			"securitySchemes": members{"token": members{"type": "http", "scheme": "bearer"}},
		},
	}
}
