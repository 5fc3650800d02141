package submit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// tfrunShort maps the one-hyphen flags of douban/tfmesos's tfrun, and tfmesos's -o, to their long forms.
var tfrunShort = map[string]string{
	"-w": "nworker", "-s": "nserver", "-m": "master", "-n": "name", "-C": "containerizer_type", "-f": "force_pull_image",
	"-Cw": "worker-cpus", "-Gw": "worker-gpus", "-Mw": "worker-mem", "-Cs": "server-cpus", "-Gs": "server-gpus", "-Ms": "server-mem",
	"-v": "verbose", "-V": "volume", "-r": "role", "-e": "extra_config", "-h": "help", "-o": "output",
}

var negativeNumber = regexp.MustCompile(`^-(\d+|\d*\.\d+)$`)

// parseLikeArgparse sets the flags as Python's argparse would, and returns the other words.
// Flags may follow the command, be shortened, and be joined as in -fw2. pflag reads neither that nor -Cw.
func parseLikeArgparse(flags *pflag.FlagSet, args []string) (words []string, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			return append(words, args...), nil
		}
		if !looksLikeFlag(arg) {
			words = append(words, arg)
			continue
		}
		flag, value, joined, err := findFlag(flags, arg)
		switch {
		case flag == nil && strings.Contains(arg, " "):
			words = append(words, arg)
			continue
		case err != nil:
			return nil, err
		case flag.NoOptDefVal != "" && joined && !strings.HasPrefix(arg, "--"):
			if !startsWithShortFlag("-" + value) {
				return nil, fmt.Errorf("%s takes no value, and %q is no flag to join to it", arg[:2], value)
			}
			args, value = append([]string{"-" + value}, args...), flag.NoOptDefVal
		case joined:
		case flag.NoOptDefVal != "":
			value = flag.NoOptDefVal
		case len(args) > 0 && (!looksLikeFlag(args[0]) || strings.Contains(args[0], " ")):
			value, args = args[0], args[1:]
		case flag.Name == tfrunShort["-C"]: // its value is optional
		default:
			return nil, fmt.Errorf("%s needs a value", arg)
		}
		if flags.Set(flag.Name, value) != nil {
			return nil, fmt.Errorf("%s cannot be %q", strings.TrimSuffix(strings.TrimSuffix(arg, "="+value), value), value)
		}
	}
	return words, nil
}

func looksLikeFlag(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && !negativeNumber.MatchString(arg)
}

func startsWithShortFlag(arg string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(tfrunShort)), func(short string) bool { return strings.HasPrefix(arg, short) })
}

// findFlag returns the flag that arg names, and the value that is joined to it, if any.
func findFlag(flags *pflag.FlagSet, arg string) (flag *pflag.Flag, value string, joined bool, err error) {
	name, value, joined := strings.Cut(arg, "=")
	long, isLong := strings.CutPrefix(name, "--")
	switch {
	case !isLong && tfrunShort[name] != "":
		flag = flags.Lookup(tfrunShort[name])
	case !isLong:
		flag, value, joined = flags.Lookup(tfrunShort[arg[:2]]), arg[2:], true
	case flags.Lookup(long) != nil:
		flag = flags.Lookup(long)
	default:
		// Only the original flags may be shortened, so that no new one makes an old line ambiguous.
		matches := slices.DeleteFunc(append(slices.Sorted(maps.Values(tfrunShort)), "worker-logs"),
			func(full string) bool { return !strings.HasPrefix(full, long) })
		if len(matches) > 1 {
			return nil, "", false, fmt.Errorf("%s could be --%s", name, strings.Join(matches, " or --"))
		}
		if len(matches) == 1 {
			flag = flags.Lookup(matches[0])
		}
	}
	if flag == nil {
		return nil, "", false, fmt.Errorf("unknown flag %s; if it is the command's, put -- before the command", name)
	}
	return flag, value, joined, nil
}
