package scalars

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
)

// output is an output folder that is being followed.
type output struct {
	*testing.T
	Local
	Follower
	warnings []string
}

func follow(t *testing.T, dir string) *output {
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, root.Close()) })
	o := &output{T: t, Local: Local{root}}
	o.History, o.Warn = map[string]*Series{"loss": {}}, func(text string) { o.warnings = append(o.warnings, text) }
	return o
}

func (o *output) write(name string, flag int, text string) {
	require.NoError(o, o.Root.MkdirAll(filepath.Dir(name), 0o700))
	file, err := o.Root.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	require.NoError(o, err)
	_, err = file.WriteString(text)
	require.NoError(o, err)
	require.NoError(o, file.Close())
}

// read returns each metric as NAME=LATEST, with its range if it has one.
func (o *output) read() string {
	names, err := new(Finder).Find(o.Context(), o.Local)
	require.NoError(o, err)
	require.NoError(o, o.Follower.Read(o.Context(), o.Local, names))
	return show(Choose(o.Entries()))
}

func show(metrics []*pb.Metric) string {
	var words []string
	for _, m := range metrics {
		word := fmt.Sprint(m.Name, "=", m.GetNumber())
		if text, ok := m.Value.(*pb.Metric_Text); ok {
			word = m.Name + "=" + text.Text
		}
		if m.Min != nil {
			word += fmt.Sprintf("[%v,%v]", *m.Min, *m.Max)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (o *output) losses() (text string) {
	for _, p := range o.History["loss"].Thin(maxPoints) {
		text += fmt.Sprintf("%d:%v ", p.Step, p.Value)
	}
	return strings.TrimSpace(text)
}

func TestLinesGiveTheSameWhereverTheirWritesAreDivided(t *testing.T) {
	for _, c := range []struct{ name, text, want, losses, warning string }{
		{"plain", "{\"step\": 1, \"loss\": 3}\n{\"step\": 2, \"loss\": 0.25}\n{\"step\": 3, \"loss\": 0.5}\n", "step=3[1,3] loss=0.5[0.25,3]", "1:3 2:0.25 3:0.5", ""},
		{"from Windows", "\uFEFF{\"loss\": 2}\r\n\r\n{\"loss\": 1}\r\n", "loss=1[1,2]", "0:2 1:1", ""},
		{"no line ends", `{"loss": 2}{"loss": 1}`, "loss=1[1,2]", "0:2 1:1", ""},
		{"diverged", "{\"loss\": 2}\n{\"loss\": -Infinity}\n{\"loss\": NaN}\n", "loss=NaN[2,2]", "0:2 1:-Inf 2:NaN", ""},
		{"not measured", "{\"epoch\": 4, \"loss\": 2}\n{\"loss\": null, \"val\": {\"loss\": \"0.5\"}, \"phase\": \"é\"}\n", "epoch=4 loss=2 val.loss=0.5[0.5,0.5] phase=é", "4:2", ""},
		{"a step before an epoch", "{\"loss\": 2, \"step\": 70, \"epoch\": 1}\n", "loss=2 step=70 epoch=1", "70:2", ""},
		{"a bad line", "{\"loss\": 2}\n{\"loss\": 0, 'a': 1}\n{\"loss\": 3}\n", "loss=3[2,3]", "0:2 1:3", "left out, at byte 12"},
		{"a last line cut short", "{\"loss\": 2}\n{\"loss\": 0.", "loss=2", "0:2", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, size := range []int{1, 7, len(c.text)} {
				o := follow(t, t.TempDir())
				for at := 0; at < len(c.text); at += size {
					o.write(LinesFile, os.O_APPEND, c.text[at:min(at+size, len(c.text))])
					o.read()
				}
				assert.Equal(t, c.want, o.read())
				assert.Equal(t, c.losses, o.losses())
				assert.Equal(t, c.warning == "", len(o.warnings) == 0, o.warnings)
				assert.Contains(t, strings.Join(o.warnings, ""), c.warning)
			}
		})
	}
}

func TestALongLineCostsOnlyItself(t *testing.T) {
	o := follow(t, t.TempDir())
	o.write(LinesFile, os.O_APPEND, "{\"loss\": 2}\n{\"text\": \""+strings.Repeat("x", 3*maxRecord))
	assert.Equal(t, "loss=2", o.read())
	o.write(LinesFile, os.O_APPEND, "\", \"loss\": 0}\n{\"loss\": 1}\n")
	assert.Equal(t, "loss=1[1,2]", o.read())
	require.Len(t, o.warnings, 1)
	assert.Contains(t, o.warnings[0], "more than 256 KiB")
}

func TestAFileThatIsWrittenAnewIsReadFromItsStart(t *testing.T) {
	for name, text := range map[string]string{"shorter": `{"loss":7}`, "as long": `{"loss": 7}` + "\n", "longer": `{"loss":        7}` + "\n"} {
		o := follow(t, t.TempDir())
		o.write(LinesFile, 0, `{"loss": 2}`+"\n")
		o.read()
		o.write(LinesFile, os.O_TRUNC, text)
		assert.Equal(t, "loss=7[2,7]", o.read(), name)
		assert.Equal(t, "0:7", o.losses(), name)
	}
}

func TestASummaryIsNotPushedOutByDetails(t *testing.T) {
	o := follow(t, t.TempDir())
	for i := range 2 * MaxCount {
		o.write(LinesFile, os.O_APPEND, fmt.Sprintf(`{"norm": {"%d": 1}, "%s": 1}`+"\n", i, strings.Repeat("n", MaxName+1)))
	}
	o.write(LinesFile, os.O_APPEND, `{"loss": 1}`)
	words := strings.Fields(o.read())
	require.Len(t, words, MaxCount)
	assert.Equal(t, "loss=1", words[MaxCount-1])
	assert.Len(t, o.warnings, 1)
}

func TestAHistoryInOneObjectHasItsRange(t *testing.T) {
	entries, err := Parse([]byte(`{"loss": [3, 1, NaN, 2], "h": [{"a": 5}, {"b": 1}, {"a": 6}]} {"loss": 4}`))
	require.NoError(t, err)
	assert.Equal(t, "loss=4[1,4] h.a=6[5,6]", show(Choose(entries)))
}

// The files are those that testdata/write.py made with Keras 3.15, TensorFlow 2.19 and PyTorch 2.10.
func TestEventFilesOfEachLibrary(t *testing.T) {
	for dir, want := range map[string]string{
		"keras": "step=2[0,2] accuracy=0.5416667 loss=0.7427657[0.7427657,0.7455182] learning_rate=0.001 val_accuracy=0.5 val_loss=0.8315805[0.8315805,0.8368931]",
		// Texts and histograms give nothing.
		"summary": "step=2[0,20] loss=NaN[0.5,2] raw=1.5",
		"torch":   "step=2[0,2] Loss/train=0.33333334[0.33333334,1] new=2.5[0.5,2.5] double=2.1[0.1,2.1] acc/train=0.5[0,0.5] acc/test=0.25[0,0.25]",
	} {
		o := follow(t, filepath.Join("testdata", dir))
		assert.Equal(t, want, o.read())
		assert.Empty(t, o.warnings)
	}
}

func kerasFile(t testing.TB) string {
	data, err := os.ReadFile("testdata/keras/train/events.out.tfevents.0")
	require.NoError(t, err)
	return string(data)
}

func TestEventsAreReadAsTheyComeAndALongOneIsSkipped(t *testing.T) {
	const name, want = "logs/20260101-120000/train/events.out.tfevents.1", "0:0.7455182 1:0.74400425 2:0.7427657"
	header := binary.LittleEndian.AppendUint64(nil, 2*maxRecord)
	header = binary.LittleEndian.AppendUint32(header, bits.RotateLeft32(crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)), 17)+0xa282ead8)
	o := follow(t, t.TempDir())
	pieces := []string{string(header), string(make([]byte, maxRecord)), string(make([]byte, maxRecord+checksumBytes))}
	for _, piece := range append(pieces, strings.SplitAfter(kerasFile(t), "e")...) {
		o.read()
		o.write(name, os.O_APPEND, piece)
	}
	o.read()
	assert.Equal(t, want, o.losses())
	assert.Empty(t, o.warnings)
}

func TestADamagedEventGivesNoValue(t *testing.T) {
	o := follow(t, t.TempDir())
	o.write("train/events.out.tfevents.1", 0, strings.Replace(kerasFile(t), "H\332>?", "H\332>>", 1))
	o.read()
	assert.Equal(t, "1:0.74400425 2:0.7427657", o.losses())
	assert.Len(t, o.warnings, 1)
}

func TestWhichFileHasAName(t *testing.T) {
	o := follow(t, t.TempDir())
	for i, dir := range []string{"gen/1/train", "gen/2/train", "disc/train", "tfmesos-work/worker-0/test"} {
		o.write(fmt.Sprintf("%s/events.out.tfevents.%d", dir, i), 0, kerasFile(t))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(o.Root.Name(), "events.out.tfevents.pipe"), 0o600))
	metrics := o.read()
	assert.Contains(t, metrics, " disc/loss=")
	assert.NotContains(t, metrics, "gen")
	assert.NotContains(t, metrics, "test_")
	assert.Equal(t, 6, o.History["loss"].Count)

	o.write(LinesFile, 0, `{"step": 9, "loss": 5}`)
	o.write("gen/3/train/events.out.tfevents.9", 0, kerasFile(t))
	assert.Contains(t, o.read(), " loss=5 ")
	assert.Equal(t, "9:5", o.losses())
}

func TestAThinnedSeriesKeepsItsEndsAndItsBest(t *testing.T) {
	const count = 5*maxPoints + 3
	var s Series
	for i := range int64(count) {
		s.add(i, map[int64]float64{777: -1, 33333: 1}[i])
	}
	assert.LessOrEqual(t, s.Kept(), maxPoints)
	for _, limit := range []int{MinPoints, 100, maxPoints} {
		var steps []int64
		for _, p := range s.Thin(limit) {
			steps = append(steps, p.Step)
		}
		assert.IsIncreasing(t, steps)
		assert.Subset(t, steps, []int64{0, 777, 33333, count - 1})
		assert.LessOrEqual(t, len(steps), limit)
		assert.Greater(t, len(steps), limit/2)
	}
}

func FuzzFollow(f *testing.F) {
	f.Add([]byte(kerasFile(f)))
	f.Add([]byte("{\"step\": 1e99, \"loss\": [NaN]}\n{\"a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var follower Follower
		assert.LessOrEqual(t, follower.readLines(follower.file(LinesFile), data), int64(len(data)))
		assert.LessOrEqual(t, follower.readEvents(follower.file("e"), data, int64(len(data))), int64(len(data)))
		follower.addEvent("train", data) // which a checksum would keep from it
	})
}

func BenchmarkLines(b *testing.B) {
	data := bytes.Repeat([]byte(`{"step": 12345, "loss": 0.41231231, "accuracy": 0.9123123}`+"\n"), 1000)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		var follower Follower
		follower.readLines(follower.file(LinesFile), data)
	}
}
