package cli

import _ "embed" // for the server's program

//go:embed runserver.py
var serverProgram string

// serverCommand returns the line of shell that starts a bare TensorFlow server.
// Like the device check, it takes the first folder on PATH that has a Python.
func serverCommand() string {
	return `python=python3; IFS=:
for program in $(for dir in $PATH; do printf '%s/python3:%s/python:' "$dir" "$dir"; done); do
  if [ -x "$program" ]; then python=$program; break; fi
done
exec "$python" - <<'END'
` + serverProgram + "END\n"
}
