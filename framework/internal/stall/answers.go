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
	// maxTurns is how many long answers are built at once. Until it is encoded, one takes several times its size.
	maxTurns = 2
	// Writes of more than longAnswer hold at most maxUnsent bytes together. One that is larger than that goes alone.
	longAnswer, maxUnsent = 256 << 10, 48 << 20
	// While an answer waits for that room, a client that reads less than this in a step is dropped.
	answerPiece = 1 << 20
)

// answers is what the requests of one server share.
type answers struct {
	turns, unsent *semaphore.Weighted
	waiting       atomic.Int64
}

type answerKey struct{}

// LimitAnswers bounds the memory of the answers that are being built, and of those that their clients have yet to read.
func LimitAnswers(handler http.Handler) http.Handler {
	all := &answers{turns: semaphore.NewWeighted(maxTurns), unsent: semaphore.NewWeighted(maxUnsent)}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := &answer{ResponseWriter: w, all: all}
		defer a.endTurn()
		handler.ServeHTTP(a, r.WithContext(context.WithValue(r.Context(), answerKey{}, a)))
	})
}

// TakeTurn returns once a request under LimitAnswers may build an answer that could be long. The turn lasts until its first write begins.
func TakeTurn(r *http.Request) error {
	a, ok := r.Context().Value(answerKey{}).(*answer)
	if !ok || a.hasTurn {
		return nil
	}
	err := a.all.turns.Acquire(r.Context(), 1)
	a.hasTurn = err == nil
	return err
}

type answer struct {
	http.ResponseWriter
	all     *answers
	hasTurn bool
}

// Unwrap is for http.ResponseController.
func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *answer) endTurn() {
	if a.hasTurn {
		a.all.turns.Release(1)
		a.hasTurn = false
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
