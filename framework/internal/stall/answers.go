package stall

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxTurns is how many requests do one kind of Work at once.
	maxTurns = 2
	// Writes of more than longAnswer hold at most maxUnsent bytes together. One that is larger than that goes alone.
	longAnswer, maxUnsent = 256 << 10, 48 << 20
	// While an answer waits for that room, a client that reads less than this in a step is dropped.
	answerPiece = 1 << 20
)

// Work is a step that may take many times the memory of its request or answer.
type Work int

// Each kind has turns of its own, so that no submission waits for a client that reads nothing.
const (
	Listing Work = iota
	Parsing
)

// answers is what the requests of one server share.
type answers struct {
	turns   map[Work]*semaphore.Weighted
	unsent  *semaphore.Weighted
	waiting atomic.Int64
}

type answerKey struct{}

// LimitAnswers bounds the memory of the answers that are being built, and of those that their clients have yet to read.
func LimitAnswers(handler http.Handler) http.Handler {
	all := &answers{
		turns:  map[Work]*semaphore.Weighted{Listing: semaphore.NewWeighted(maxTurns), Parsing: semaphore.NewWeighted(maxTurns)},
		unsent: semaphore.NewWeighted(maxUnsent),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := &answer{ResponseWriter: w, all: all}
		defer a.endTurn()
		handler.ServeHTTP(a, r.WithContext(context.WithValue(r.Context(), answerKey{}, a)))
	})
}

// TakeTurn returns once a request under LimitAnswers may do the work. The turn lasts until its answer begins, or until EndTurn.
func TakeTurn(r *http.Request, work Work) error {
	a, ok := r.Context().Value(answerKey{}).(*answer)
	if !ok || a.turn != nil {
		return nil
	}
	err := a.all.turns[work].Acquire(r.Context(), 1)
	if err == nil {
		a.turn = a.all.turns[work]
	}
	return err
}

// EndTurn is for a request that has turned out to be small.
func EndTurn(r *http.Request) {
	if a, ok := r.Context().Value(answerKey{}).(*answer); ok {
		a.endTurn()
	}
}

type answer struct {
	http.ResponseWriter
	all  *answers
	turn *semaphore.Weighted
}

// Unwrap is for http.ResponseController.
func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *answer) endTurn() {
	if a.turn != nil {
		a.turn.Release(1)
		a.turn = nil
	}
}

func (a *answer) Write(p []byte) (written int, err error) {
	if len(p) <= longAnswer {
		a.endTurn()
		return a.ResponseWriter.Write(p)
	}
	size := int64(min(len(p), maxUnsent))
	if !a.all.unsent.TryAcquire(size) {
		a.all.waiting.Add(1)
		_ = a.all.unsent.Acquire(context.Background(), size) // to give up would end an answer that looks whole
		a.all.waiting.Add(-1)
	}
	defer a.all.unsent.Release(size)
	a.endTurn()

	progress, watched := make(chan struct{}), make(chan struct{})
	go func() { defer close(watched); a.dropIfInTheWay(progress) }()
	defer func() { close(progress); <-watched }()
	for piece := range slices.Chunk(p, answerPiece) {
		n, err := a.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
		progress <- struct{}{}
	}
	return written, nil
}

// dropIfInTheWay fails the write if it makes no progress for a step while another waits. It returns once progress is closed.
func (a *answer) dropIfInTheWay(progress <-chan struct{}) {
	for more, wait := true, step; more; {
		select {
		case _, more = <-progress:
			wait = step
		case <-time.After(wait):
			if wait = step / 20; a.all.waiting.Load() > 0 {
				_ = http.NewResponseController(a.ResponseWriter).SetWriteDeadline(time.Now()) // it fails only on a closed connection
				for more {
					_, more = <-progress
				}
				dropped.Add(1)
			}
		}
	}
}
