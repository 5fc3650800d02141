package mesos

import (
	"context"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Calls go to the master in order, so a credential helper that is slow would keep them all waiting. A pull whose
// login is not there in time is left out of its ACCEPT. Once it is, the pull is turned back, and its next launch finds it.

const (
	loginWait = 100 * time.Millisecond
	// loginKept is how long the answer of a slow lookup waits for those launches.
	loginKept = 30 * time.Second
)

type lookup struct {
	done  chan struct{}
	login *tfmesospb.Login
	err   error
	// waiting counts the launches that were left out for it, and have yet to come again. It is guarded by slowLogins.mu.
	waiting int
}

// slowLogins has the lookups, by image, that a launch could not wait for.
type slowLogins struct {
	mu      sync.Mutex
	lookups map[string]*lookup
}

// findLogin returns nil if the launch has to be left out.
func (c *Client) findLogin(sub *subscription, launch msg.Launch) *lookup {
	slow := &sub.slowLogins
	slow.mu.Lock()
	defer slow.mu.Unlock()
	l := slow.lookups[launch.Image]
	if l == nil {
		l = &lookup{done: make(chan struct{})}
		go func() {
			defer close(l.done)
			l.login, l.err = c.config.Login(sub.ctx, launch.Image)
		}()
		select {
		case <-l.done:
			return l
		case <-time.After(loginWait):
			slow.keep(launch.Image, l)
		}
	} else if l.ended() {
		if l.waiting--; l.waiting == 0 {
			delete(slow.lookups, launch.Image)
		}
		return l
	}
	l.waiting++
	go func() {
		if <-l.done; sub.ctx.Err() == nil {
			sub.deliver(msg.Status{TaskID: launch.TaskID, AgentID: launch.Agent.ID, State: job.TaskQueued})
		}
	}()
	return nil
}

func (s *slowLogins) keep(image string, l *lookup) {
	if s.lookups == nil {
		s.lookups = map[string]*lookup{}
	}
	s.lookups[image] = l
	go func() {
		<-l.done
		time.AfterFunc(loginKept, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.lookups[image] == l {
				delete(s.lookups, image)
			}
		})
	}()
}

func (l *lookup) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *lookup) answer(context.Context, string) (*tfmesospb.Login, error) { return l.login, l.err }
