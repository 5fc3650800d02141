package spec_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"pgregory.net/rapid"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// TestMain fixes rapid's seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func toJSON(t require.TestingT, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

var encodings = []encoding.Encoding{
	unicode.UTF8, unicode.UTF8BOM,
	unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

func TestHowAFileIsSavedDoesNotChangeItsJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(label string, options ...string) string { return rapid.SampledFrom(options).Draw(t, label) }
		gpus, mem := rapid.IntRange(0, 8).Draw(t, "gpus"), rapid.IntRange(0, 1<<20).Draw(t, "mem")
		text := rapid.OneOf(rapid.StringMatching(`[^\x00]*`), rapid.StringMatching(`["\\/*#\[{, ]*`)).Draw(t, "text")
		clean := accept(t, fmt.Sprintf(`{"id": "a", "cmd": "true", "gpus": %d, "mem": %d, "env": {"A": %s}}`, gpus, mem, toJSON(t, text)))
		require.Equal(t, text, clean.Jobs[0].Roles[0].Env["A"])

		number := func(n int) string { return fmt.Sprintf(pick("number", `%d`, `%d.0`, `%de0`, `"%d"`, `" %d.00"`), n) }
		fields := rapid.Permutation([]string{
			`"id": "a"`, `"cmd": "true"`, `"gpus": ` + number(gpus), `"mem": ` + number(mem),
			`"env": {"A": ` + toJSON(t, text) + `, "B": null,}`, `"cpus": null`, `"container": null`, `"ports": null`,
		}).Draw(t, "fields")
		file := "{"
		for _, field := range fields {
			file += pick("filler", "", "\n\t", "\n\u00a0", " // it's \"{\n", "/* [\n\" */", "# a\n") + field + ","
		}
		file = strings.TrimSuffix(file, pick("last comma", ",", "")) + "}"
		file = fmt.Sprintf(pick("wrapper", "%s", "[%s]", `{"app": %s}`, `{"apps": [%s,]}`, "%s // end"), file)
		file = strings.ReplaceAll(file, "\n", pick("line end", "\n", "\r\n", "\r"))
		saved, err := encodings[rapid.IntRange(0, len(encodings)-1).Draw(t, "encoding")].NewEncoder().String(file)
		require.NoError(t, err)

		require.Equal(t, clean.Jobs, accept(t, saved).Jobs)
	})
}

func TestOtherEncodingsAreRefusedWithTheFix(t *testing.T) {
	for _, other := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), charmap.Windows1252,
	} {
		saved, err := other.NewEncoder().String(`{"id": "a", "cmd": "echo café"}`)
		require.NoError(t, err)
		require.Equal(t, "save the file as UTF-8", refuse(t, saved)[0].Fix, other)
	}
}

func TestASuggestedIDIsValid(t *testing.T) {
	withID := func(t *rapid.T, id string) string { return `{"cmd": "true", "id": ` + toJSON(t, id) + `}` }
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`([a-cA-C0/._ éß你-]|tasks){0,10}[_A ]([a-c/.-]|tasks){0,5}`).Draw(t, "id")
		suggestion, err := strconv.Unquote(strings.TrimPrefix(refuse(t, withID(t, id))[0].Fix, "use "))
		require.NoError(t, err)
		require.Len(t, accept(t, withID(t, suggestion)).Jobs, 1)
	})
}

const gangSweep = `{"id": "g", "dependencies": ["/data"], "apps": [{
  "id": "a", "args": ["train", "{LR}"], "env": {"A": 1}, "container": {"docker": {"image": "tf"}}, "dependencies": ["../b"], "backoffSeconds": 2,
  "tfmesos": {"sweep": [{"LR": 1}, {"LR": 2}], "maxParallel": 1, "restart": "always", "retries": 2, "timeout": "1h", "success": "all-workers",
    "roles": {"worker": {"instances": 2, "env": {"B": 2}, "container": {"docker": {"image": "other"}}, "ulimits": {"core": 0}}}}
}]}`

// Chance seldom spells valid JSON, so this puts wrong values into a file that is.
func TestAnyValueInAnyFieldIsReadOrRefused(t *testing.T) {
	values := []any{nil, "", " ", "-\x1b\n", "\x00", "..", "/", -1, 0, 0.5, 1e300, true, []any{}, []any{nil}, []any{[]any{nil, 1, nil}}, map[string]any{"a": 1}}
	var damage func(t *rapid.T, v any) any
	damage = func(t *rapid.T, v any) any {
		switch v := v.(type) {
		case map[string]any:
			if rapid.IntRange(0, 9).Draw(t, "stop") < 9 {
				key := rapid.SampledFrom(slices.Sorted(maps.Keys(v))).Draw(t, "key")
				v[key] = damage(t, v[key])
				return v
			}
		case []any:
			if rapid.IntRange(0, 3).Draw(t, "stop") < 3 {
				i := rapid.IntRange(0, len(v)-1).Draw(t, "index")
				v[i] = damage(t, v[i])
				return v
			}
		}
		return rapid.SampledFrom(values).Draw(t, "value")
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			for _, valid := range []string{strings.Replace(everyField, ", {}]", "]", 1), gangSweep, fullBatch, fullECS, multiNode} {
				var file any
				require.NoError(t, json.Unmarshal([]byte(valid), &file))
				checkOutcome(t, []byte(toJSON(t, damage(t, file))))
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		everyField, gangSweep, `{"id": "g", "groups": [{"id": "h", "apps": [` + parameter("v", "/a:/b") + `]}]}`,
		docker(`"network": "BRIDGE", "portMappings": [{"containerPort": 80}]`), app(`"constraints": [["a", "LIKE", "[[:alpha:]]\\Qa\\E"]]`),
		"\xff\xfe{\x00}\x00", "/* a */ [{'a': “b”},] # c", "id: a", `{"a": "\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkOutcome(t, data) })
}

var validID = regexp.MustCompile(`^(/[a-z0-9]([a-z0-9.-]*[a-z0-9])?)+$`)

// checkOutcome holds what must be true of Parse whatever it is given.
func checkOutcome(t require.TestingT, data []byte) {
	result, err := spec.Parse("job.json", data)
	messages := result.Warnings
	if err != nil {
		for _, problem := range refuse(t, string(data)) {
			messages = append(messages, problem.String())
		}
	} else {
		require.NotEmpty(t, result.Jobs)
	}
	for _, message := range messages {
		require.True(t, utf8.ValidString(message) && !strings.ContainsFunc(message, func(r rune) bool { return !strconv.IsPrint(r) }), "%q", message)
	}
	if err == nil {
		converted, _, err := spec.Submission{Name: "job.json", Data: data}.Convert()
		require.NoError(t, err)
		require.True(t, json.Valid(converted), "%s", converted)
		require.Equal(t, result.Jobs, accept(t, string(converted)).Jobs, "convert prints the same jobs")
	}
	for _, j := range result.Jobs {
		require.Regexp(t, validID, j.ID)
		role := j.Roles[0]
		require.True(t, role.Cmd != "" || len(role.Args) > 0 || role.Image() != "", "something to run")
		require.True(t, role.CPUs > 0 && role.Mem >= 0 && role.GPUs >= 0 && role.Instances >= 0 && role.CheckTimeoutSeconds > 0)
		require.NotContains(t, role.Env, "NV_GPU")
		for _, c := range role.Constraints {
			require.NotEmpty(t, c.Field)
			require.NotEmpty(t, c.Operator)
		}
		checkWritten(t, j)
		var stored job.Spec
		require.NoError(t, json.Unmarshal([]byte(toJSON(t, j)), &stored))
		if j.Sweep != nil {
			require.NotEmpty(t, j.Sweep.Sets)
			j.Sweep.Sets = nil // each run stores its own
		}
		require.Equal(t, j, stored, "a spec survives the store")
	}
}
