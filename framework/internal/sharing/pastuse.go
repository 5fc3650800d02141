package sharing

import (
	"cmp"
	"math"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Values of Config.HalfLife.
const (
	DefaultHalfLife = 7 * 24 * time.Hour
	// NoDecay keeps past use for ever.
	NoDecay time.Duration = math.MaxInt64
)

// negligible is the past use, in GPU-seconds, below which a user is neither stored nor listed for it.
const negligible = 0.001

func (c *Config) halfLife() time.Duration { return cmp.Or(c.HalfLife, DefaultHalfLife) }

// Lookahead is for how long a fair share counts what a user has now, on top of their past use. Each launch
// therefore moves its owner back at once, and a small difference in past use decides only who goes first.
func (c *Config) Lookahead() time.Duration { return min(time.Hour, c.halfLife()/10) }

// decay returns the part of past use that is left after some time, and the GPU-seconds that are left of one GPU's use all through that time.
func (c *Config) decay(elapsed time.Duration) (left, seconds float64) {
	if elapsed <= 0 {
		return 1, 0
	}
	if c.HalfLife == NoDecay {
		return 1, elapsed.Seconds()
	}
	rate := math.Ln2 / c.halfLife().Seconds()
	lost := -math.Expm1(-rate * elapsed.Seconds())
	return 1 - lost, lost / rate
}

// pastUse returns a user's decayed GPU-seconds at a time.
func (a *Account) pastUse(now time.Time) float64 {
	left, seconds := a.all.config.decay(now.Sub(a.pastAt))
	return a.past*left + a.Used.charged()*seconds
}

func (a *Account) advance(to time.Time) { a.past, a.pastAt = a.pastUse(to), to }

// SkipTo changes Now to an earlier or a later time, with no use and no decay in between.
func (a *Accounts) SkipTo(now time.Time) {
	for _, account := range a.users {
		account.past, account.pastAt = account.pastUse(a.Now), now
	}
	a.Now = now
}

// FairShare is lowest for the user who should be served first.
func (a *Account) FairShare() float64 {
	coming := (a.Used.charged() + a.reserved.charged()) * a.all.config.Lookahead().Seconds()
	return (a.pastUse(a.all.Now) + coming) / cmp.Or(a.Weight, 1)
}

// Replay adds a stored attempt's use to the past that the accounts were made with, as far as it came after that.
// Attempts may come in any order. One with a zero end is still charged, until a Charge gives it back.
func (a *Account) Replay(amount Amount, permanent bool, from, to time.Time) {
	open := to.IsZero()
	if from = later(from, a.all.Now); open {
		to = later(from, a.pastAt)
	} else if !to.After(from) {
		return
	}
	a.advance(later(to, a.pastAt))
	_, seconds := a.all.config.decay(to.Sub(from))
	left, _ := a.all.config.decay(a.pastAt.Sub(to))
	if a.past += amount.charged() * seconds * left; open {
		a.add(amount, permanent)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// PastUse returns every user's until now, for the store.
func (a *Accounts) PastUse() msg.PastUse {
	past := msg.PastUse{At: a.Now, GPUSeconds: map[string]float64{}}
	for user, account := range a.users {
		if seconds := account.pastUse(a.Now); seconds >= negligible {
			past.GPUSeconds[user] = seconds
		}
	}
	return past
}
