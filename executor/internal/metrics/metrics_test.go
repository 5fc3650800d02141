package metrics

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/secret"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

var (
	key  = strings.Repeat("k", maxText+1)
	mask = secret.NewMask([]*pb.Secret{{Value: []byte(key)}})
)

func read(t *testing.T, text string) ([]*pb.Metric, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600))
	return Read(dir, mask.Text)
}

func show(metrics []*pb.Metric) string {
	var words []string
	for _, m := range metrics {
		if text, ok := m.Value.(*pb.Metric_Text); ok {
			words = append(words, fmt.Sprintf("%s=%q", m.Name, text.Text))
		} else {
			words = append(words, fmt.Sprintf("%s=%v", m.Name, m.GetNumber()))
		}
	}
	return strings.Join(words, " ")
}

func TestRead(t *testing.T) {
	for _, c := range []struct{ name, text, want, problem string }{
		{"scalars", `{"loss": 1e-05, "n": -3, "ok": true, "opt": "adam", "none": null}`, `loss=1e-05 n=-3 ok="true" opt="adam" none="null"`, ""},
		{"not finite", `{"a": NaN, "b": -Infinity, "c": [1, Infinity], "d": 1e999}`, `a="NaN" b="-Infinity" c="Infinity" d="Infinity"`, ""},
		{"those words in strings", `{"NaN": "a \" NaN \\", "b": NaN}`, `NaN="a \" NaN \\" b="NaN"`, ""},
		{"nested", `{"val": {"top": {"1": 0.5}}, "z": 1}`, `val.top.1=0.5 z=1`, ""},
		{"lists", `{"loss": [3, 2, 1], "none": [], "names": ["a"], "matrix": [[1, 2]], "h": [{"a": 1}, {"a": 2}]}`, `loss=1 h.a=2`, ""},
		{"list of epochs", `[{"loss": 2}, {"loss": 1}]`, `loss=1`, ""},
		{"saved on Windows", "\uFEFF{\r\n  \"a\": 1\r\n}\r\n", `a=1`, ""},
		{"lines", "{\"a\": 1, \"b\": 1}\n\n{\"a\": 2}\n", `a=2 b=1`, ""},
		{"empty", "", "", ""},
		{"last line cut short", "{\"a\": 1}\n{\"a\": 2, \"b\"", `a=1`, "line 2: unexpected EOF"},
		{"Python's repr", `{'a': 1}`, "", "line 1: invalid character"},
		{"bare number", `0.5`, "", "no name"},
		{"bare list", `[0.5]`, "", "no name"},
		{"deep", strings.Repeat("[", 1<<20), "", "nests more than"},
		{"large", `{"a": 1}` + strings.Repeat(" ", maxFileBytes), "", "larger than 8 MiB"},
		{"long name", `{"` + strings.Repeat("n", scalars.MaxName+1) + `": 1, "a": 1}`, "a=1", "1 of the 2 metrics"},
	} {
		t.Run(c.name, func(t *testing.T) {
			metrics, err := read(t, c.text)
			assert.Equal(t, c.want, show(metrics))
			if c.problem == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.problem)
			}
		})
	}
}

func TestTooManyMetricsKeepTheSummaryAndFitAReport(t *testing.T) {
	text := `{"class": {`
	for i := range 1000 {
		text += fmt.Sprintf(`"%0*d": "%s",`, scalars.MaxName-len("class."), i, strings.Repeat("é\xff", 100))
	}
	metrics, err := read(t, text+`"": 0}, "accuracy": 0.9}`)
	require.ErrorContains(t, err, "left out")
	require.Len(t, metrics, scalars.MaxCount)
	assert.Equal(t, "accuracy", metrics[scalars.MaxCount-1].Name)
	data, err := proto.Marshal(&pb.Report{Metrics: metrics})
	require.NoError(t, err)
	assert.Less(t, len(data), 14<<10)
}

func TestOnlyARegularFileIsRead(t *testing.T) {
	dir := t.TempDir()
	metrics, err := Read(dir, mask.Text)
	require.NoError(t, err, "a job need not write any")
	assert.Empty(t, metrics)

	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, FileName), 0o600))
	_, err = Read(dir, mask.Text)
	assert.ErrorIs(t, err, errNotRegular)
}

func TestASecretIsHiddenEvenIfItIsLongerThanAText(t *testing.T) {
	metrics, err := read(t, fmt.Sprintf(`{"token": %q, %[1]q: 1}`, key))
	require.NoError(t, err)
	assert.Equal(t, `token="[secret]" [secret]=1`, show(metrics))
}

func TestNoEarlierNumberPassesForALastValueThatIsNone(t *testing.T) {
	for text, want := range map[string]string{
		`{"loss": [0.9, 0.1, null]}`:                           `loss="null"`,
		`{"loss": [null, null]}`:                               `loss="null"`,
		`{"loss": [0.9, null, 0.1]}`:                           `loss=0.1`,
		`{"loss": [0.9, NaN]}`:                                 `loss="NaN"`,
		`{"loss": [0.9, -inf]}`:                                `loss="-inf"`,
		`{"loss": [0.9, "diverged"]}`:                          `loss="diverged"`,
		`{"loss": [0.9, false]}`:                               `loss="false"`,
		`{"loss": [0.9, [0.1]]}`:                               `loss="a list"`,
		`{"loss": ["0.9", "0.1"]}`:                             `loss="0.1"`,
		`[{"loss": 0.1}, {"loss": null}]`:                      `loss="null"`,
		`[{"loss": 0.1}, null]`:                                ``,
		`{"h": [{"loss": 0.1}, null]}`:                         `h="null"`,
		`{"loss": 0.1} {"loss": null}`:                         `loss="null"`,
		`{"loss": 0.1} {"loss": nan}`:                          `loss="nan"`,
		`{"loss": 0.1} {"loss": []}`:                           `loss="a list"`,
		`{"loss": 0.1} {"loss": {}}`:                           `loss="an object"`,
		`{"val": {"loss": 0.1}} {"val": null}`:                 `val.loss="null" val="null"`,
		`{"val": null} {"val": {"loss": 0.1}}`:                 `val="an object" val.loss=0.1`,
		`{"loss": 0.1} {"loss": None}`:                         `loss="unreadable"`,
		`{"loss": 0.1} {"lo{"loss": 5}` + "\n" + `{"loss": 7}`: `loss="unreadable"`,
		`{"loss": 0.1}5}`:                                      `loss=0.1`,
	} {
		metrics, _ := read(t, text)
		assert.Equal(t, want, show(metrics), text)
	}
}
