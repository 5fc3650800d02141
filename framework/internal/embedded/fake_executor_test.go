package embedded

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	v0 "github.com/mesos/mesos-go/api/v0/mesosproto"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
)

const fakeExecutorVariable = "EMBEDDED_TEST_EXECUTOR"

func TestMain(m *testing.M) {
	if os.Getenv(fakeExecutorVariable) != "" {
		runFakeExecutor()
	}
	os.Exit(m.Run())
}

// A fakeExecutor speaks the driver protocol with none of the cluster's code. It
// obeys the lines of its task's data, and of any message from the scheduler:
//
//	update STATE   send a status, and wait for the agent to acknowledge it
//	repeat         send the last status again
//	say TEXT       send a message, with variables expanded
//	sh COMMAND     run a command, and send its output as a message
//	stubborn       ignore SHUTDOWN
//	exit CODE
type fakeExecutor struct {
	pid       string
	framework *v0.FrameworkID
	executor  *v0.ExecutorID
	agent     *v0.SlaveID
	task      *v0.TaskID
	last      *v0.StatusUpdateMessage
	acks      chan []byte
	stubborn  bool
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func runFakeExecutor() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	x := &fakeExecutor{
		pid:       "executor(1)@" + listener.Addr().String(),
		framework: &v0.FrameworkID{Value: new(os.Getenv("MESOS_FRAMEWORK_ID"))},
		executor:  &v0.ExecutorID{Value: new(os.Getenv("MESOS_EXECUTOR_ID"))},
		acks:      make(chan []byte, 1),
	}
	lifeline := must(net.Dial("tcp", os.Getenv("MESOS_AGENT_ENDPOINT")))
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		os.Exit(70)
	}()

	inbox := make(chan func(), 100)
	go func() {
		check(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			name, body := strings.TrimPrefix(r.URL.Path, "/executor(1)/mesos.internal."), must(io.ReadAll(r.Body))
			if r.Header.Get("Libprocess-From") != os.Getenv("MESOS_SLAVE_PID") {
				os.Exit(71)
			}
			if name == "StatusUpdateAcknowledgementMessage" {
				var m v0.StatusUpdateAcknowledgementMessage
				check(m.Unmarshal(body))
				x.acks <- m.Uuid
			} else {
				inbox <- func() { x.handle(name, body) }
			}
			w.WriteHeader(http.StatusAccepted)
		})))
	}()
	x.post("RegisterExecutorMessage", &v0.RegisterExecutorMessage{FrameworkId: x.framework, ExecutorId: x.executor})
	for {
		(<-inbox)()
	}
}

func (x *fakeExecutor) handle(name string, body []byte) {
	switch name {
	case "ExecutorRegisteredMessage":
		var m v0.ExecutorRegisteredMessage
		check(m.Unmarshal(body))
		x.agent = m.SlaveId
	case "RunTaskMessage":
		var m v0.RunTaskMessage
		check(m.Unmarshal(body))
		x.task = m.Task.TaskId
		x.obey(string(m.Task.Data))
	case "FrameworkToExecutorMessage":
		var m v0.FrameworkToExecutorMessage
		check(m.Unmarshal(body))
		x.obey(string(m.Data))
	case "KillTaskMessage":
		var m v0.KillTaskMessage
		check(m.Unmarshal(body))
		x.obey("update TASK_KILLED\nexit 0")
	case "ShutdownExecutorMessage":
		fmt.Println("asked to shut down")
		if !x.stubborn {
			os.Exit(0)
		}
	}
}

func (x *fakeExecutor) obey(script string) {
	for line := range strings.SplitSeq(script, "\n") {
		switch verb, argument, _ := strings.Cut(line, " "); verb {
		case "update":
			id := uuid.New()
			status := &v0.TaskStatus{TaskId: x.task, SlaveId: x.agent, State: v0.TaskState(v0.TaskState_value[argument]).Enum(), Data: []byte(line)}
			x.last = &v0.StatusUpdateMessage{Pid: &x.pid, Update: &v0.StatusUpdate{
				FrameworkId: x.framework, ExecutorId: x.executor, SlaveId: x.agent, Status: status, Timestamp: new(1.0), Uuid: id[:],
			}}
			fallthrough
		case "repeat":
			x.post("StatusUpdateMessage", x.last)
			if argument != "TASK_STAGING" && !bytes.Equal(<-x.acks, x.last.Update.Uuid) {
				panic("acknowledgement of another update")
			}
		case "say":
			x.say([]byte(os.ExpandEnv(argument)))
		case "sh":
			x.say(bytes.TrimSpace(must(exec.Command("/bin/sh", "-c", argument).Output())))
		case "stubborn":
			x.stubborn = true
		case "exit":
			os.Exit(must(strconv.Atoi(argument)))
		}
	}
}

func (x *fakeExecutor) say(data []byte) {
	x.post("ExecutorToFrameworkMessage", &v0.ExecutorToFrameworkMessage{
		SlaveId: x.agent, FrameworkId: x.framework, ExecutorId: x.executor, Data: append([]byte{}, data...),
	})
}

func (x *fakeExecutor) post(name string, message httpapi.Message) {
	process, address, _ := strings.Cut(os.Getenv("MESOS_SLAVE_PID"), "@")
	url := fmt.Sprintf("http://%s/%s/mesos.internal.%s", address, process, name)
	request := must(http.NewRequest(http.MethodPost, url, bytes.NewReader(must(message.Marshal()))))
	request.Header.Set("Libprocess-From", x.pid)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		panic(response.Status)
	}
}
