package gpu

import (
	"fmt"
	"regexp"
	"strconv"
)

// A BusID is a PCI address in one spelling, or "" if it is unknown.
type BusID string

var (
	busIDPattern   = regexp.MustCompile(`^(?:([[:xdigit:]]{1,8}):)?([[:xdigit:]]{1,2}):([[:xdigit:]]{1,2})\.([[:xdigit:]])$`)
	describedBusID = regexp.MustCompile(`pci bus id: ([^,\s]+)`)
	describedUUID  = regexp.MustCompile(`uuid: (GPU-[^,\s]+)`)
)

// ParseBusID reads any spelling of a PCI address. It keeps the domain, which on
// some clouds is all that tells GPUs apart.
func ParseBusID(s string) BusID {
	m := busIDPattern.FindStringSubmatch(s)
	if m == nil {
		return ""
	}
	var n [4]uint64
	for i, digits := range m[1:] {
		n[i], _ = strconv.ParseUint("0"+digits, 16, 64)
	}
	return BusID(fmt.Sprintf("%04x:%02x:%02x.%x", n[0], n[1], n[2], n[3]))
}

// ParseDescription returns the address and the UUID in a library's description of a device, where it has them.
func ParseDescription(description string) (card Card) {
	if m := describedBusID.FindStringSubmatch(description); m != nil {
		card.BusID = ParseBusID(m[1])
	}
	if m := describedUUID.FindStringSubmatch(description); m != nil {
		card.UUID = m[1]
	}
	return card
}
