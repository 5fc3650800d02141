package embedded

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	v0 "github.com/mesos/mesos-go/api/v0/mesosproto"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
)

func TestOnlyItsOwnExecutorSpeaksForATask(t *testing.T) {
	_, s, offer := setUp(t)
	task := newTask(offer, "t", "update TASK_RUNNING")
	s.launch(offer, task, newTask(offer, "other", "say $MESOS_SLAVE_PID"))
	s.update(mesos.TASK_RUNNING)
	othersName, _, _ := strings.Cut(s.message(), "@")

	id, agent := uuid.New(), &v0.SlaveID{Value: &offer.AgentID.Value}
	forged := must((&v0.StatusUpdateMessage{Update: &v0.StatusUpdate{
		FrameworkId: &v0.FrameworkID{Value: &offer.FrameworkID.Value}, SlaveId: agent, Uuid: id[:], Timestamp: new(1.0),
		Status: &v0.TaskStatus{TaskId: &v0.TaskID{Value: new("t")}, SlaveId: agent, State: v0.TaskState_TASK_FAILED.Enum()},
	}}).Marshal())
	for name, status := range map[string]int{"slave(1)": http.StatusNotFound, othersName: http.StatusAccepted} {
		url := agentURL(offer) + "/" + name + "/mesos.internal.StatusUpdateMessage"
		assert.Equal(t, status, send(t, http.MethodPost, url, forged, "Libprocess-From", "a@127.0.0.1:1").status)
	}
	s.tell(task, "update TASK_FINISHED")
	s.update(mesos.TASK_FINISHED)
}
