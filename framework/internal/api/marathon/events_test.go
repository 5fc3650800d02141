package marathon_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func kinds(events []value) (names []string) {
	for _, event := range events {
		name := event.get("eventType")
		if name == "status_update_event" {
			name = event.get("taskStatus")
		}
		if name != "instance_changed_event" && name != "api_post_event" {
			names = append(names, name)
		}
	}
	return names
}

func TestEventsFollowEachDeployment(t *testing.T) {
	s := serve(t, nil)
	next, posts := s.listen(""), s.listen("?event_type=api_post_event")
	next("event_stream_attached")
	next("event_stream_attached")
	id := s.do(201, "POST /v2/apps", app("a", "run hunter2", 1)).get("deployments.0.id")
	events := next("deployment_success")
	assert.Equal(t, []string{
		"deployment_info", "TASK_STAGING", "TASK_RUNNING", "health_status_changed_event", "deployment_step_success", "deployment_success",
	}, kinds(events))
	assert.Equal(t, id, last(events).get("id"))
	posted := posts("api_post_event")
	assert.Len(t, posted, 1)
	assert.Equal(t, "/a", posted[0].get("appDefinition.id"))
	assert.NotContains(t, posted[0].String(), "hunter2")

	for _, idle := range [][2]string{{"PUT /v2/apps/a", `{"instances": 1}`}, {"PUT /v2/apps", "[" + app("none", "run", 0) + "]"}} {
		id = s.do(200, idle[0], idle[1]).get("deploymentId")
		events = next("deployment_success")
		assert.Equal(t, id, last(events).get("id"), "one with nothing to do succeeds too")
	}

	id = s.do(200, "PUT /v2/apps/a", `{"cmd": "sick"}`).get("deploymentId")
	next("failed_health_check_event")
	s.do(200, "DELETE /v2/apps/a", "")
	events = next("deployment_failed")
	assert.Equal(t, id, last(events).get("id"))
	assert.Equal(t, "/a", last(next("app_terminated_event")).get("appId"))
	assert.Equal(t, "StopApplication", last(next("deployment_success")).get("plan.steps.0.actions.0.action"))
}

func last(events []value) value { return events[len(events)-1] }

func TestNoUserTakesAnothersEventStreams(t *testing.T) {
	admin, ann, bob, _ := serveUsers(t)
	for range 32 {
		ann.listen("?event_type=none")
	}
	assert.Contains(t, ann.do(429, "GET /v2/events", "").String(), "32 of your clients")
	bob.listen("")
	admin.listen("")
}
