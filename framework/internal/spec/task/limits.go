package task

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
)

// However they were asked for, shared memory and ulimits are these two Docker
// parameters until foldLimits, so that one rule decides who wins.
const (
	shmOption    = "shm-size"
	ulimitOption = "ulimit"
)

const (
	leastDefaultShm = 1024 // MiB
	unlimited       = -1
	ulimitsExample  = `{"memlock": -1, "stack": 67108864}`
)

var (
	shmRange    = doc.Range{Max: memRange.Max, Fix: `give MiB, such as 2048, or a size such as "2g"`}
	ulimitRange = doc.Range{Min: unlimited, Max: 1 << 53, Fix: `give a number (bytes, for a size), "unlimited", or {"soft": 1024, "hard": 4096}`}
	ulimitNames = []string{
		"core", "cpu", "data", "fsize", "locks", "memlock", "msgqueue", "nice", "nofile", "nproc", "rss", "rtprio", "rttime", "sigpending", "stack",
	}
	// ngcUlimits are what the banner of NGC's images advises.
	ngcUlimits = []job.Parameter{{Key: ulimitOption, Value: "memlock=-1"}, {Key: ulimitOption, Value: "stack=67108864"}}
)

// readLinuxInfo returns the parameters that Marathon's container.linuxInfo amounts to.
func readLinuxInfo(v doc.Value, hasImage bool) []job.Parameter {
	f, _ := v.Fields(`{"ipcInfo": {"shmSize": 2048}}`, doc.Hints{"shmsize": "ipcInfo.shmSize"})
	defer f.Close()
	keys.IgnoredInLinuxInfo.Warn(f)
	ipc, _ := f.Get("ipcInfo").Fields(`{"shmSize": 2048}`, nil)
	defer ipc.Close()
	if mode := ipc.Get("mode"); mode.Choice("PRIVATE", "PRIVATE", "SHARE_PARENT") != "PRIVATE" && hasImage {
		mode.Warn(`ignored; the container has shared memory of its own, unless the parameter {"key": "ipc", "value": "host"} gives it the machine's`)
	}
	size := ipc.Get("shmSize")
	if shm := readShmSize(size); usable(size, hasImage) {
		return shm
	}
	return nil
}

// usable reports whether v sets a limit, and warns if it does so for a task that has no container.
func usable(v doc.Value, hasImage bool) bool {
	if !v.Empty() && !hasImage {
		v.Ignore("ignored; a task without an image has the shared memory and limits of its machine's agent")
	}
	return !v.Empty() && hasImage
}

func readShmSize(v doc.Value) []job.Parameter {
	var mib int
	if _, isNumber := v.AsNumber(); isNumber || v.Kind() != doc.String {
		mib = int(math.Ceil(v.Float(0, shmRange)))
	} else if text, ok := v.Text(); ok {
		if mib, ok = parseSize(text); !ok {
			v.Refuse(v.Describe()+" is not a usable size", shmRange.Fix)
		}
	}
	return []job.Parameter{{Key: shmOption, Value: fmt.Sprintf("%dm", mib)}}
}

// parseSize reads a size as Docker does, or as Kubernetes writes it (2Gi), and rounds it up to MiB.
func parseSize(text string) (mib int, ok bool) {
	if text = strings.TrimSpace(text); strings.HasSuffix(text, "i") {
		text += "B"
	}
	size, err := units.RAMInBytes(text)
	if err != nil || size < 0 || float64(size) > shmRange.Max*units.MiB {
		return 0, false
	}
	return int((size + units.MiB - 1) / units.MiB), true
}

func readUlimits(v doc.Value) []job.Parameter {
	var parameters []job.Parameter
	for _, member := range v.Members(ulimitsExample) {
		name := strings.ToLower(member.Key())
		if !slices.Contains(ulimitNames, name) {
			member.Refuse("there is no such limit", doc.DidYouMean(name, ulimitNames, "use one of "+strings.Join(ulimitNames, ", ")))
			continue
		}
		if soft, hard := readUlimit(member); hard != unlimited && (soft == unlimited || soft > hard) {
			member.Refuse("the soft limit is above the hard one", `lower "soft", or raise "hard"`)
		} else {
			parameters = append(parameters, job.Parameter{Key: ulimitOption, Value: fmt.Sprintf("%s=%d:%d", name, soft, hard)})
		}
	}
	return parameters
}

func readUlimit(v doc.Value) (soft, hard int) {
	amount := func(v doc.Value) int {
		if v.Is("unlimited") {
			return unlimited
		}
		return v.Int(unlimited, ulimitRange)
	}
	if v.Kind() != doc.Object {
		both := amount(v)
		return both, both
	}
	f, _ := v.Fields("", doc.Hints{"softlimit": "soft", "hardlimit": "hard"})
	defer f.Close()
	softValue, hardValue := f.Get("soft"), f.Get("hard")
	for _, half := range []doc.Value{softValue, hardValue} {
		if !half.Given() {
			half.Refuse("a number is required", f.FixMissing(half.Key(), `give both "soft" and "hard", or one number for the two`))
			return unlimited, unlimited
		}
	}
	return amount(softValue), amount(hardValue)
}

func parseUlimit(text string) (*units.Ulimit, error) {
	limit, err := units.ParseUlimit(strings.ReplaceAll(text, "unlimited", strconv.Itoa(unlimited)))
	if err == nil && min(limit.Soft, limit.Hard) < unlimited {
		err = strconv.ErrRange
	}
	return limit, err
}

// checkLimit refuses a shm-size or ulimit parameter that foldLimits could not read.
func checkLimit(v doc.Value, p job.Parameter) {
	switch p.Key {
	case shmOption:
		bytes, err := strconv.Atoi(p.Value)
		if _, ok := parseSize(p.Value); !ok {
			v.Refuse(diag.Quote(p.Value)+" is not a usable size", `give one such as "2g"`)
		} else if err == nil && bytes > 0 && bytes < units.MiB {
			v.Warn(fmt.Sprintf(`Docker takes a bare number for bytes, so the task gets 1 MiB; for MiB write "%dm"`, bytes))
		}
	case ulimitOption:
		if _, err := parseUlimit(p.Value); err != nil {
			v.Refuse(diag.Quote(p.Value)+" is not a usable ulimit",
				`write NAME=LIMIT or NAME=SOFT:HARD, such as "memlock=-1", with one of `+strings.Join(ulimitNames, ", "))
		}
	}
}

// defaultLimits returns what a role gets where nobody has said otherwise.
// Shared memory counts against mem only as it is used, so a large one costs nothing.
func defaultLimits(role *job.Role, ngc bool) []job.Parameter {
	var parameters []job.Parameter
	if ngc || role.GPUs > 0 {
		parameters = append(parameters, job.Parameter{Key: shmOption, Value: fmt.Sprintf("%dm", max(int(role.Mem/2), leastDefaultShm))})
	}
	if ngc {
		parameters = append(parameters, ngcUlimits...)
	}
	return parameters
}

// foldLimits moves the limits from c's parameters to its fields, which Mesos's
// own containerizer honours too. As in Docker, the last of two values wins.
func foldLimits(c *job.Container) {
	var others []job.Parameter
	for _, p := range c.Parameters {
		switch p.Key {
		case shmOption:
			c.ShmMiB, _ = parseSize(p.Value)
		case ulimitOption:
			if limit, err := parseUlimit(p.Value); err == nil {
				c.Ulimits = slices.DeleteFunc(c.Ulimits, func(u job.Ulimit) bool { return u.Name == limit.Name })
				c.Ulimits = append(c.Ulimits, job.Ulimit{Name: limit.Name, Soft: limit.Soft, Hard: limit.Hard})
			}
		default:
			others = append(others, p)
		}
	}
	c.Parameters = others
	slices.SortFunc(c.Ulimits, func(a, b job.Ulimit) int { return cmp.Compare(a.Name, b.Name) })
}
