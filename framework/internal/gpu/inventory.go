package gpu

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
)

// maxInventoryBytes bounds an inflated inventory. A GPU takes about 1 KiB.
const maxInventoryBytes = 1 << 20

// inventory is the part of nvidia-docker's /gpu/info/json that tfmesos uses. In
// an attribute it is compressed with zlib and written in URL-safe base64.
type inventory struct {
	Version struct{ Driver string }
	Devices []inventoryDevice // by index
}

type inventoryDevice struct {
	UUID, Path, Model string
	PCI               struct{ BusID string }
	Memory            struct{ Global int64 } // MiB
}

var driverPattern = regexp.MustCompile(`^[0-9A-Za-z._-]*$`)

// isInventory tells an inventory, even a damaged one, from a label such as
// gpus:true or gpus:tesla that an operator set for constraints.
func isInventory(value string) bool {
	const zlibHeader, longestLabel = "eJ", 64
	return strings.HasPrefix(value, zlibHeader) || len(value) > longestLabel
}

func decodeInventory(blob string) (driver string, devices []Device, err error) {
	body, err := inflate(blob)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "", nil, errors.New("it is cut short")
	} else if err != nil {
		return "", nil, err
	}
	var inv inventory
	if err := json.Unmarshal(body, &inv); err != nil {
		return "", nil, fmt.Errorf("it is not nvidia-docker's JSON: %w", err)
	}
	if !driverPattern.MatchString(inv.Version.Driver) {
		return "", nil, fmt.Errorf("%q is not a driver version", inv.Version.Driver)
	}
	for _, d := range inv.Devices {
		if !uuidPattern.MatchString(d.UUID) {
			return "", nil, fmt.Errorf("%q is not a GPU's UUID", d.UUID)
		}
		if _, twice := find(devices, d.UUID); twice {
			return "", nil, fmt.Errorf("it lists %s twice", d.UUID)
		}
		if d.Path != "" && (!path.IsAbs(d.Path) || strings.Contains(d.Path, ":")) {
			return "", nil, fmt.Errorf("%q is not a device path", d.Path)
		}
		devices = append(devices, Device{ID: d.UUID, Path: d.Path, BusID: d.PCI.BusID, Model: d.Model, MemoryMiB: d.Memory.Global})
	}
	return inv.Version.Driver, devices, nil
}

func inflate(blob string) ([]byte, error) {
	text := strings.NewReader(strings.TrimRight(blob, "="))
	r, err := zlib.NewReader(base64.NewDecoder(base64.RawURLEncoding, text))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	body, err := io.ReadAll(io.LimitReader(r, maxInventoryBytes+1))
	if len(body) > maxInventoryBytes {
		return nil, fmt.Errorf("it inflates to more than %d KiB", maxInventoryBytes>>10)
	}
	return body, err
}

func encodeInventory(driver string, devices []Device) string {
	var inv inventory
	inv.Version.Driver = driver
	for _, d := range devices {
		entry := inventoryDevice{UUID: d.ID, Path: d.Path, Model: d.Model}
		entry.PCI.BusID = d.BusID
		entry.Memory.Global = d.MemoryMiB
		inv.Devices = append(inv.Devices, entry)
	}
	// Neither strings and integers nor writes to memory can fail.
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_ = json.NewEncoder(w).Encode(inv)
	_ = w.Close()
	return base64.RawURLEncoding.EncodeToString(packed.Bytes())
}
