package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// experiments words each of the first job's as NAME=VALUE pairs.
func experiments(result spec.Result) []string {
	var all []string
	for _, set := range result.Jobs[0].Sweep.Sets {
		var words []string
		for _, param := range set {
			words = append(words, param.Name+"="+param.Value)
		}
		all = append(all, strings.Join(words, " "))
	}
	return all
}

func withFlags(file string, flags sweep.Flags) (spec.Result, error) {
	return spec.Submission{Name: "job.json", Data: []byte(file), Flags: flags}.Parse()
}

func withSweepFile(text string) (spec.Result, error) {
	return withFlags(extended(""), sweep.Flags{File: &sweep.File{Name: "s", Data: []byte(text)}})
}

func TestAGridsFirstKeyVariesSlowestAndValuesStayAsWritten(t *testing.T) {
	result := accept(t, extended(`"maxParallel": 2, "sweep": {"LR": [1e-3, 0.10], "RANK": true, "ID": ["007", ""]}`))
	assert.Equal(t, []string{"LR=1e-3 RANK=true ID=007", "LR=1e-3 RANK=true ID=", "LR=0.10 RANK=true ID=007", "LR=0.10 RANK=true ID="}, experiments(result))
	assert.Equal(t, 2, result.Jobs[0].Sweep.MaxParallel)
	assert.Empty(t, result.Warnings)

	assert.Equal(t, []string{"B=1 A=2", "", "A=3"}, experiments(accept(t, extended(`"sweep": [{"B": 1, "A": 2}, {}, {"A": 3}]`))))
}

func TestFlagsMultiply(t *testing.T) {
	result, err := withFlags(extended(`"maxParallel": 9`), sweep.Flags{
		File: &sweep.File{Name: "s", Data: []byte(`{"A": [1]}`)}, Array: 2, Set: []string{"B=x", "C=a,b=c", "B=y"}, MaxParallel: 3,
	})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"A=1 TFMESOS_ARRAY_INDEX=0 B=x C=a,b=c", "A=1 TFMESOS_ARRAY_INDEX=0 B=y C=a,b=c",
		"A=1 TFMESOS_ARRAY_INDEX=1 B=x C=a,b=c", "A=1 TFMESOS_ARRAY_INDEX=1 B=y C=a,b=c",
	}, experiments(result))
	assert.Equal(t, 3, result.Jobs[0].Sweep.MaxParallel)
}

func TestOneValueForEachNameMakesNoSweep(t *testing.T) {
	result, err := withFlags(`{"id": "a", "args": ["t", "--lr={LR}", "${LR}", "{B}"], "env": {"LR": 1}}`, sweep.Flags{Set: []string{"LR={B}", "B="}})
	require.NoError(t, err)
	assert.Nil(t, result.Jobs[0].Sweep)
	assert.Equal(t, map[string]string{"LR": "{B}", "B": ""}, result.Jobs[0].Roles[0].Env)
	assert.Equal(t, []string{"t", "--lr={B}", "${LR}", ""}, result.Jobs[0].Roles[0].Args)
}

func TestHowASweepFileIsSavedDoesNotChangeItsExperiments(t *testing.T) {
	const first, second = `{"LR": 0.10, "NOTE": " a,\"b\""}`, `{"LR": "007", "NOTE": "é"}`
	for _, text := range []string{
		"LR,NOTE\n0.10,\" a,\"\"b\"\"\"\n007,é",
		"LR;NOTE;;\n0.10;\" a,\"\"b\"\"\";;\n;;;\n007;é;;\n\n",
		"\tLR\tNOTE\n\t0.10\t\" a,\"\"b\"\"\"\n\t007 \té\n",
		"sep=;\n\"LR\";\"NOTE\"\n\"0.10\";\" a,\"\"b\"\"\"\n007;é\n",
		"# rates, by hand\n\nLR , NOTE\n0.10 , \" a,\"\"b\"\"\"\n007,  é \n",
		first + "\n\n" + second + "\n",
		"// rates\n" + first + ",\n" + second,
		"[\n" + first + ",\n" + second + "\n]",
	} {
		for _, encoding := range encodings {
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				saved, err := encoding.NewEncoder().String(strings.ReplaceAll(text, "\n", lineEnd))
				require.NoError(t, err)
				result, err := withSweepFile(saved)
				require.NoError(t, err, "%q", saved)
				assert.Equal(t, []string{`LR=0.10 NOTE= a,"b"`, "LR=007 NOTE=é"}, experiments(result), "%q", saved)
				assert.Empty(t, result.Warnings)
			}
		}
	}
}

func TestADoubtfulSweepFileGetsAMessageWithTheLine(t *testing.T) {
	for text, says := range map[string]string{
		"":                           "s: the sweep has no experiments",
		"A,B\n":                      "s: the sweep has no experiments",
		"0.1,32\n0.2,64":             "s:1: the first row must name",
		"My rates\nA,B\n1,2":         "s:1: the first row must name",
		"A,batch size\n1,2":          `s:1: "batch size" cannot name a variable`,
		"A,A\n1,2":                   "s:1: two columns",
		",A\n0,1\n1,2":               "s:1: column 1 has values but no name",
		"LR\n0.1\n0,2":               "s:3: this row has 2 cells",
		"A,B\n1,2\n\n3;4":            "s:4: this row ends after cell 1",
		"A,B\n1,2\nA,B":              "s:3: this row repeats",
		"A,B\n1,\"2\n3,4\n":          "s:2: a double quote",
		"A\ncaf\xe9":                 "s:2: this line is not UTF-8",
		"PK\x03\x04":                 "s: this is a workbook",
		"```csv\nA\n1\n```":          "s:1: a Markdown code fence",
		"{\"A\": 1}\n{\"A\" 2}":      "s:2: a colon is missing",
		"{\"A\": 1}\n\n{\"A\": [2]}": "s:3: [1].A: a parameter's value",
	} {
		_, err := withSweepFile(text)
		require.ErrorContains(t, err, says, text)
		assert.NotContains(t, err.Error(), "\n")
	}
	for text, says := range map[string]string{
		"A;B\n1;0,1\n2;0,2":           `s:2: B: "0,1" is passed as written`,
		"A,B\nx,ms\ny,1\nz,2":         `s:2: B: "ms" is the only text`,
		"A,B\nx,1\ny,2\nTotal,3":      `s:4: A: "Total" ends the table`,
		"A,B\nx,1\nx,1":               `s: "A=x B=1" is given more than once`,
		"{\"A\": 1}\n{\"A\": null}\n": "s:2: [1]: a parameter that is null",
	} {
		result, err := withSweepFile(text)
		require.NoError(t, err, text)
		require.Len(t, result.Warnings, 1, text)
		assert.Contains(t, result.Warnings[0], says)
	}
}

func TestRefusalsOfSweeps(t *testing.T) {
	var digits []string
	for i := range 30 {
		digits = append(digits, fmt.Sprintf(`"D%d": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]`, i))
	}
	own := extended(`"sweep": {"A": [1]}`)
	for _, tc := range []struct {
		file  string
		flags sweep.Flags
		says  string
	}{
		{file: extended(`"sweep": []`), says: "has no experiments"},
		{file: extended(`"sweep": 3`), says: "must be a grid"},
		{file: extended(`"sweep": [1]`), says: "tfmesos.sweep[0]: must be an object"},
		{file: extended(`"sweep": {"A": []}`), says: "tfmesos.sweep.A: the list is empty"},
		{file: extended(`"sweep": {"A": [1, null]}`), says: "contains null"},
		{file: extended(`"sweep": {"A": [[1]]}`), says: "cannot be a list"},
		{file: extended(`"sweep": {"learning-rate": [1]}`), says: `as in "learning_rate"`},
		{file: extended(`"sweep": {"CUDA_VISIBLE_DEVICES": [0]}`), says: "keeps the name"},
		{file: extended(`"sweep": {"RANK": [8]}, "roles": {"worker": {}}`), says: "tfmesos sets RANK"},
		{file: extended(`"sweep": "/etc/hostname"`), says: "cannot read the sweep file"},
		{file: extended(`"sweep": {` + strings.Join(digits, ",") + `}`), says: "has 1" + strings.Repeat("0", 30) + " experiments"},
		{file: `{"id": "a", "args": ["t", "{B}"], "tfmesos": {"sweep": [{"B": 1}, {"A": 1}]}}`, says: "set 2 of 2 has no B"},
		{app(`"instances": 11`), sweep.Flags{Array: 10_000}, "110000 instances"},
		{extended(""), sweep.Flags{Array: 10_000, Set: []string{"A=" + strings.Repeat("a", 10_000)}}, "more than 64 MiB"},
		{own, sweep.Flags{Array: 2}, "a sweep of its own"},
		{own, sweep.Flags{Set: []string{"A=2"}}, "--set gives it too"},
		{own, sweep.Flags{Set: []string{"B"}}, `--set: "B" has no value`},
	} {
		_, err := withFlags(tc.file, tc.flags)
		require.ErrorContains(t, err, tc.says, tc.file)
		assert.NotContains(t, err.Error(), "\n")
	}
}

func FuzzSweepFile(f *testing.F) {
	for _, seed := range []string{"sep=;\nA;B\n1;\"2\n\"\n", " ,A\n,1", "{\"A\": 1}\n{\"A\": 2}", `{"A": [1, 2]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := withSweepFile(text); err == nil {
			require.NotEmpty(t, experiments(result))
		}
	})
}
