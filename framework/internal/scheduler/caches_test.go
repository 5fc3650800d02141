package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func TestEachUsersCacheIsMadeOnceAndNoTaskNeedsOne(t *testing.T) {
	h, _ := installing(t, failing(nil))
	var launched []string
	h.fails = func(launch msg.Launch) cause.Code {
		name := launch.Role.RequirementsCache
		switch launch.System {
		case "":
			launched = append(launched, fmt.Sprint(launch.JobID, " ", launch.HasCache))
		case msg.Cache:
			launched = append(launched, "make "+name)
			return map[string]cause.Code{"bob": cause.CannotStart}[name]
		}
		return ""
	}
	for i, owner := range []string{"ada", "ada", "", "bob", "bob"} {
		job := spec(fmt.Sprint("/", owner, i), 0)
		job.Roles[0].RequirementsCache = owner
		h.submitAndOffer(job)
	}
	assert.Equal(t, []string{"make ada", "/ada0 true", "/ada1 true", "/2 false", "make bob", "/bob3 false", "/bob4 false"}, launched)
}
