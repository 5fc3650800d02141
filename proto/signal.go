package tfmesospb

import (
	"slices"
	"strconv"
	"strings"
)

// ImageSignalVariable has the image's STOPSIGNAL, in the environment of an executor in a container. Only whoever calls Docker can know it.
const ImageSignalVariable = "TFMESOS_IMAGE_STOPSIGNAL"

// linuxSignals are in the order of their numbers, from 1. The scheduler may run on a system that has others.
var linuxSignals = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

// The real-time signals, as glibc and Docker number them.
const rtMin, rtMax = 34, 64

// LinuxSignal returns the number of a signal that is written as for Docker, such as SIGINT, usr1, 3 or SIGRTMIN+3, or else 0.
func LinuxSignal(text string) int {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if number, err := strconv.Atoi(text); err == nil && number > 0 && number <= rtMax {
		return number
	}
	for number := rtMin; number <= rtMax; number++ {
		if name == strings.TrimSuffix("RTMIN+"+strconv.Itoa(number-rtMin), "+0") || name == strings.TrimSuffix("RTMAX-"+strconv.Itoa(rtMax-number), "-0") {
			return number
		}
	}
	return slices.Index(linuxSignals, name) + 1
}
