package job

import (
	"fmt"
	"time"
)

// SpellDuration writes whole days as such, as in 7d.
func SpellDuration(d time.Duration) string {
	if day := 24 * time.Hour; d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return d.String()
}
