package task

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func readCommand(app *doc.Fields, c container) (cmd string, args []string) {
	cmdValue, argsValue := app.Get("cmd"), app.Get("args")
	hasCmd := cmdValue.Given() && (cmdValue.Kind() != doc.String || !cmdValue.Is(""))
	switch {
	case !hasCmd:
	case cmdValue.Kind() == doc.List:
		cmdValue.MustBe("one line of shell", `join the words, or rename it to "args" to run them without a shell`)
	default:
		cmd, _ = cmdValue.Text()
		CheckLength(cmdValue, cmd)
		if strings.ContainsRune(cmd, '\u00a0') {
			cmdValue.Warn("contains a no-break space (U+00A0), as text copied from a web page may; the shell will not split words there, so retype the spaces")
		}
	}
	args = argsValue.Words(`["python", "train.py"], or use "cmd" for a line of shell`)
	for _, arg := range args {
		CheckLength(argsValue, arg)
	}

	switch {
	case hasCmd && len(args) > 0:
		argsValue.Refuse("cannot be given together with cmd", "keep cmd for a line of shell, or args for a program and its arguments")
	case hasCmd, c.wantsImage && len(args) > 0, argsValue.Given() && argsValue.Kind() != doc.List:
	case c.mayHaveCommand && cmdValue.Given():
		cmdValue.Refuse("is empty", "give a line of shell, or remove it to run the image's own command")
	case c.mayHaveCommand:
	case len(args) == 0:
		fix := app.FixMissing("container.docker.image", `add "cmd", "args", or an image with a command of its own`)
		cmdValue.Refuse("the job has nothing to run", app.FixMissing("cmd", fix))
	case len(args) > 0 && args[0] == "":
		argsValue.Refuse("the first item names the program to run, and it is empty", `start with the program, as in ["python", "train.py"]`)
	}
	return cmd, args
}

// CheckLength refuses an argument or a variable that no program could be given.
func CheckLength(v doc.Value, word string) {
	if len(word) > job.MaxWordLength {
		v.Refuse(fmt.Sprintf("%d bytes is more than Linux passes to a program in one piece (128 KiB)", len(word)),
			`put the text in a file, and bring that in with "fetch"`)
	}
}

var userName = regexp.MustCompile(`^\w[\w.@$\\-]*(:\w[\w.@$\\-]*)?$`)

func readUser(v doc.Value, c container) string {
	user, ok := v.Text()
	switch user = strings.TrimSpace(user); {
	case !ok, v.Empty():
	case !userName.MatchString(user):
		v.Refuse(v.Describe()+" is not a user name", `give a name such as "nobody" or, with an image, a uid:gid such as "1000:1000"`)
	case !c.wantsImage && strings.Contains(user, ":"):
		v.Refuse("a user with a group works only with an image", "give the name of an account that the cluster's machines have")
	}
	return user
}
