// Package mailbox delivers messages in order without ever blocking the sender,
// so that they can be sent while a lock is held.
package mailbox

import (
	"context"
	"iter"
	"sync"
)

// A Mailbox is an unbounded queue with many senders and one receiver.
type Mailbox[T any] struct {
	wake chan struct{}

	mu     sync.Mutex
	queue  []T
	closed bool
}

// New returns an empty mailbox.
func New[T any]() *Mailbox[T] {
	return &Mailbox[T]{wake: make(chan struct{}, 1)}
}

// Put queues a message, or drops it if the mailbox is closed.
func (m *Mailbox[T]) Put(message T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.queue = append(m.queue, message)
		m.signal()
	}
}

// Close refuses further messages. Those already queued are still delivered.
func (m *Mailbox[T]) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.signal()
}

func (m *Mailbox[T]) signal() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// Receive yields messages until the mailbox is closed and empty, or ctx ends.
func (m *Mailbox[T]) Receive(ctx context.Context) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			m.mu.Lock()
			batch, closed := m.queue, m.closed
			m.queue = nil
			m.mu.Unlock()

			for _, message := range batch {
				if !yield(message) {
					return
				}
			}
			if closed {
				return
			}
			select {
			case <-m.wake:
			case <-ctx.Done():
				return
			}
		}
	}
}
