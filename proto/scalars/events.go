package scalars

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math"
	"math/bits"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// An event file is a series of records: a length of 8 bytes, its checksum of 4, an Event, and its checksum.
const headerBytes, checksumBytes = 12, 4

// The numbers of the fields that are read, in TensorFlow's messages.
const (
	eventStep, eventSummary                              = 2, 5
	summaryValue                                         = 1
	valueTag, valueSimple, valueTensor, valueMetadata    = 1, 2, 8, 9
	metadataPlugin, pluginName                           = 1, 1
	tensorType, tensorContent, tensorFloat, tensorDouble = 1, 4, 5, 6
	typeFloat, typeDouble                                = 1, 2
)

func checks(data, sum []byte) bool {
	const maskRotation, maskDelta = -15, 0xa282ead8
	return bits.RotateLeft32(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)), maskRotation)+maskDelta == binary.LittleEndian.Uint32(sum)
}

// readEvents returns how far it has come, which is past the end of data if it skips a long event, such as a graph or an image.
func (f *Follower) readEvents(at *file, data []byte, size int64) (used int64) {
	const damaged = "The event file %s is damaged at byte %d, so some of its metrics are left out."
	for used+headerBytes <= int64(len(data)) {
		record := data[used:]
		length := binary.LittleEndian.Uint64(record)
		if !checks(record[:8], record[8:]) {
			f.warn(damaged, at.name, at.offset+used)
			break
		}
		total := headerBytes + int64(min(length, uint64(size))) + checksumBytes
		if at.offset+used+total > size || total <= maxRecord && total > int64(len(record)) {
			break
		}
		if total <= maxRecord {
			if event := record[headerBytes:][:length]; checks(event, record[headerBytes+length:]) {
				f.addEvent(path.Dir(at.name), event)
			} else {
				f.warn(damaged, at.name, at.offset+used)
			}
		}
		used += total
	}
	return used
}

func (f *Follower) addEvent(dir string, event []byte) {
	step := int64(varint(field(event, eventStep)))
	for value := range fields(field(event, eventSummary), summaryValue) {
		number, ok := scalarIn(value)
		if !ok {
			continue
		}
		if name := f.nameOf(dir, string(field(value, valueTag))); name != "" {
			f.add(newEntry(numeric(Step, float64(step)), 0, 0), &step, false)
			f.add(newEntry(numeric(name, number), 1+strings.Count(name, "/"), 0), &step, false)
		}
	}
}

// scalarIn reads a plain number, as TensorFlow 1 and PyTorch write it, or a tensor of one, as TensorFlow 2 does.
func scalarIn(value []byte) (float64, bool) {
	data := field(value, valueSimple)
	width := 4
	if tensor := field(value, valueTensor); tensor != nil {
		// Some writers name the plugin only with a tag's first value.
		if plugin := field(field(field(value, valueMetadata), metadataPlugin), pluginName); plugin != nil && string(plugin) != "scalars" {
			return 0, false
		}
		switch varint(field(tensor, tensorType)) {
		case typeFloat:
			data = slices.Concat(field(tensor, tensorContent), field(tensor, tensorFloat))
		case typeDouble:
			data, width = slices.Concat(field(tensor, tensorContent), field(tensor, tensorDouble)), 8
		}
	}
	switch {
	case len(data) != width:
		return 0, false
	case width == 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(data)), true
	}
	// By way of its digits, 0.41 does not become 0.4099999964237213.
	number, err := strconv.ParseFloat(strconv.FormatFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), 'g', -1, 32), 64)
	return number, err == nil
}

// splits has the prefix for the metrics in each folder that is named after a part of the data.
var splits = map[string]string{"train": "", "validation": "val_", "valid": "val_", "val": "val_", "eval": "eval_", "test": "test_"}

// nameOf returns a name that is the same in every experiment, wherever it keeps its event files, or "" for a tag that is left out.
func (f *Follower) nameOf(dir, tag string) string {
	name, base := tag, path.Base(dir)
	if prefix, isSplit := splits[base]; isSplit {
		if strings.HasPrefix(tag, "evaluation_") && strings.HasSuffix(tag, "_vs_iterations") { // Keras's second copy of each
			return ""
		}
		name, dir = prefix+strings.TrimPrefix(strings.TrimPrefix(tag, "epoch_"), prefix), path.Dir(dir)
	} else if key, ok := strings.CutPrefix(base, strings.ReplaceAll(tag, "/", "_")+"_"); ok { // PyTorch's add_scalars
		name, dir = tag+"/"+key, path.Dir(dir)
	}
	// A folder with a digit in its name is taken for a date or a version, which the next attempt changes.
	dir = path.Join(slices.DeleteFunc(strings.Split(dir, "/"), func(part string) bool { return strings.ContainsAny(part, "0123456789.") })...)
	if first, seen := f.firstIn[name]; seen && first != dir {
		return path.Join(dir, name)
	} else if len(f.firstIn) < maxFollowed && len(name) <= MaxName {
		f.firstIn[name] = dir
	}
	return name
}

// fields yields each value of a message's field, without the length of one that has a length.
func fields(message []byte, wanted protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(message) > 0 {
			number, kind, length := protowire.ConsumeField(message)
			if length < 0 {
				return
			}
			_, _, tag := protowire.ConsumeTag(message)
			value := message[tag:length]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if message = message[length:]; number == wanted && !yield(value) {
				return
			}
		}
	}
}

func field(message []byte, wanted protowire.Number) []byte {
	for value := range fields(message, wanted) {
		return value
	}
	return nil
}

func varint(data []byte) uint64 {
	value, _ := protowire.ConsumeVarint(data)
	return value
}
