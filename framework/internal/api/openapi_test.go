package api_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

const (
	openAPIFile = "../../../docs/openapi.json"
	exampleGPU  = "GPU-00000000-0000-4000-8000-000000000000"
	howToUpdate = "a route or a query parameter goes into the table in framework/internal/api/openapi_routes_test.go; then run make openapi"
)

var writeOpenAPI = flag.Bool("write-openapi", false, "write docs/openapi.json anew")

func TestOpenAPIIsCurrent(t *testing.T) {
	d := newDescriber(t)
	want, err := json.MarshalIndent(d.document(), "", "  ")
	require.NoError(t, err)
	assert.Empty(t, d.tagged, "no route uses these types of package client: "+howToUpdate)
	if *writeOpenAPI {
		require.NoError(t, os.WriteFile(openAPIFile, append(want, '\n'), 0o644))
	}
	got, err := os.ReadFile(openAPIFile)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, bytes.TrimSpace(got)), "docs/openapi.json is behind the routes or package client; run make openapi")
}

func TestOpenAPIHasEveryRouteAndParameterAndNoOther(t *testing.T) {
	var routes []string
	listed, read, literals := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, op := range operations {
		routes = append(routes, op.route)
		var names []string
		for _, p := range op.query {
			listed[p.name], names = true, append(names, p.name)
		}
		assert.ElementsMatch(t, api.Parameters(op.route), names, op.route)
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(api.Rights())), routes, howToUpdate)

	note := func(into map[string]bool, node ast.Node) {
		if literal, ok := node.(*ast.BasicLit); ok {
			into[strings.Trim(literal.Value, `"`)] = true
		}
	}
	visit := func(node ast.Node) {
		note(literals, node)
		switch node := node.(type) {
		case *ast.CallExpr:
			if name := types.ExprString(node.Fun); len(node.Args) == 1 && (strings.HasPrefix(name, "query.") || strings.Contains(name, "Query().")) {
				note(read, node.Args[0])
			}
		case *ast.IndexExpr:
			if types.ExprString(node.X) == "query" {
				note(read, node.Index)
			}
		}
	}
	inspect(t, ".", visit)
	inspect(t, "../spec", visit) // for ParseSettings
	require.Contains(t, read, "wait")
	assert.Subset(t, listed, read, howToUpdate)
	assert.Subset(t, literals, listed, howToUpdate)
}

func exampleServer(t *testing.T) func(method, example string) *httptest.ResponseRecorder {
	return watchedExampleServer(t, func(msg.Changes) {})
}

// watchedExampleServer tells watch of each commit.
func watchedExampleServer(t *testing.T, watch func(msg.Changes)) func(method, example string) *httptest.ResponseRecorder {
	uploads, err := upload.Open(t.TempDir())
	require.NoError(t, err)
	c, e := startWatched(t, control.Config{Uploads: uploads, Outputs: control.Folders{Dir: t.TempDir()}}, watch)
	server := &api.Server{
		Control: c, Uploads: uploads, AgentAccess: func(context.Context, string) (bool, error) { return true, nil },
		ShowLaunch: func(context.Context, msg.Launch) (client.Launch, error) { return client.Launch{}, nil },
	}
	code := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(code, "train.py"), nil, 0o600))
	archive, err := upload.Options{}.Pack(code)
	require.NoError(t, err)

	handler := server.Handler()
	send := func(method, example string) *httptest.ResponseRecorder {
		path, body, _ := strings.Cut(example, " ")
		kind := "application/json"
		if path == "/v1/uploads" {
			body, kind = string(archive.Data), client.UploadType
		}
		req, reply := httptest.NewRequest(method, "http://127.0.0.1"+path, strings.NewReader(body)), httptest.NewRecorder()
		req.Header.Set("Content-Type", kind)
		handler.ServeHTTP(reply, req)
		return reply
	}

	send("POST", `/v1/jobs {"id": "team/web", "cmd": "serve", "gpus": 1, "tfmesos": {"restart": "always"}}`)
	require.NoError(t, e.Update(func(sched *scheduler.Scheduler, now time.Time) error {
		all := placement.Resources{CPUs: 8000, Mem: 8_000_000, GPUItems: []string{exampleGPU}, Ports: []placement.PortRange{{Begin: 1000, End: 1009}}}
		agent := &placement.Agent{ID: "agent", Hostname: "gpu-1", Total: all}
		sched.Step(now, msg.Subscribed{FrameworkID: "framework"})
		sched.Step(now, msg.Agents{Agents: []*placement.Agent{agent}})
		sched.Step(now, msg.Offers{Offers: []*placement.Offer{{ID: "offer", Agent: agent, Free: all}}})
		run := sched.Job("/team/web").Runs[0]
		sched.Step(now, msg.Status{
			TaskID: run.Tasks[0].Last().ID, State: job.TaskUnreachable, Report: &job.Report{Devices: []job.Device{{Name: "/device:GPU:0"}}},
		})
		return nil
	}))
	return send
}

func TestRepliesAreAsOpenAPISays(t *testing.T) {
	send, compiler, operationID := exampleServer(t), jsonschema.NewCompiler(), ""
	compiler.AssertFormat()
	check := func(route string, reply *httptest.ResponseRecorder, kind any) {
		name := reflect.TypeOf(kind).Name()
		schema, err := compiler.Compile(openAPIFile + "#/components/schemas/" + name)
		require.NoError(t, err, "run make openapi")
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(reply.Body.Bytes()))
		require.NoError(t, err, route)
		assert.NoError(t, schema.Validate(value), route)

		strict, decoded := json.NewDecoder(reply.Body), reflect.New(reflect.TypeOf(kind)).Interface()
		strict.DisallowUnknownFields()
		assert.NoError(t, strict.Decode(decoded), "%s answers with more than a %s", route, name)
		if started, ok := decoded.(*client.Operation); ok {
			operationID = started.ID
		}
	}
	for _, op := range operations {
		method, path, _ := strings.Cut(op.route, " ")
		if _, isText := op.reply.(string); isText || op.example == "" { // it needs an agent, the store, or a run that has ended
			check(op.route, send(method, cmp.Or(op.example, pathParameter.ReplaceAllString(path, "none"))), client.Error{})
			continue
		}
		reply := send(method, strings.Replace(op.example, "OPERATION", operationID, 1))
		require.Equal(t, op.status, reply.Code, fmt.Sprint(op.route, ": ", reply.Body))
		check(op.route, reply, op.reply)
	}
}
