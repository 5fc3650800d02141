package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/registry"
)

const (
	loginExample      = `{"username": "ada", "passwordFile": "~/.registry-password"}`
	registriesExample = `{"registry.example.com": ` + loginExample + `}`
	passwordFix       = `put it in a file that only you can read and name that with "passwordFile", or name a variable with "passwordEnv"`
)

var (
	loginHints   = doc.Hints{"user": "username", "credhelper": "helper", "credentialhelper": "helper", "tokenfile": "passwordFile", "secretfile": "passwordFile"}
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	helperName   = regexp.MustCompile(`^\w[\w.-]*$`)
	// wholeRegistry admits no path after the host but the API's version that docker login leaves there.
	wholeRegistry = regexp.MustCompile(`^(\w+://)?[^/]+(/(v[12]/?)?)?$`)
)

func readRegistries(v doc.Value, dir folder) map[string]registry.Source {
	if v.Empty() && v.Len() == 0 {
		return nil
	}
	if v.Kind() != doc.Object { // it may be a password, so it is not quoted
		v.Refuse("must be an object with a key for each registry", "write it like "+registriesExample)
		return nil
	}
	sources, lines := map[string]registry.Source{}, map[string]int{}
	for _, member := range v.Members("") {
		host := registry.Host(member.Key())
		switch line, taken := lines[host]; {
		case secretKey.MatchString(member.Key()), strings.Contains(member.Key(), "@"):
			v.Refuse(inlineSecret, passwordFix)
		case host == "" || registry.HostOf(host+"/image") != host:
			member.Refuse("this is not a registry's host", `give what comes before the first slash of an image's name, or "docker.io" for Docker Hub`)
		case !wholeRegistry.MatchString(member.Key()):
			member.Refuse("a login is for a whole registry", fmt.Sprintf("write %q", host))
		case taken:
			member.Refuse(fmt.Sprintf("line %d already has the login for %s", line, host), "keep one of the two")
		case member.Kind() != doc.Object:
			member.Refuse("must be an object, and "+inlineSecret, "write it like "+loginExample)
		default:
			sources[host], lines[host] = readSource(member, host, dir), member.Line()
		}
	}
	return sources
}

func readSource(v doc.Value, host string, dir folder) registry.Source {
	f, _ := v.Fields(loginExample, loginHints)
	defer f.Close()
	username, file, variable, helper := f.Get("username"), f.Get("passwordFile"), f.Get("passwordEnv"), f.Get("helper")
	source := registry.Source{Username: text(username), PasswordFile: dir.path(file), PasswordEnv: text(variable), Helper: text(helper)}
	ways := 0
	for _, way := range []doc.Value{file, variable, helper} {
		if !way.Empty() {
			ways++
		}
	}
	switch {
	case refuseSecrets(f, passwordFix):
	case ways == 0:
		v.Refuse("the login has no password", f.FixMissing("passwordFile", `add "passwordFile", "passwordEnv" or "helper"`))
	case ways > 1:
		v.Refuse("the login has more than one source", `keep one of "passwordFile", "passwordEnv" and "helper"`)
	case strings.Contains(source.Helper, "/"):
		source.Helper = dir.path(helper)
	case source.Helper != "" && !helperName.MatchString(source.Helper):
		helper.Refuse(helper.Describe()+" is not a helper's name", `give what follows docker-credential-, such as "ecr-login", or the program's path`)
	case !helper.Empty():
	case !variable.Empty() && !variableName.MatchString(source.PasswordEnv):
		variable.Refuse("must be the name of a variable, not its value", `give one such as "REGISTRY_PASSWORD", without a $`)
	case strings.Contains(source.Username, ":"):
		username.Refuse("a user name has no colon, and "+inlineSecret, "give the name alone")
	case username.Empty() && host != registry.NGC:
		username.Refuse("a user name is required", f.FixMissing("username", "write the login like "+loginExample))
	}
	if !helper.Empty() && !username.Empty() {
		username.Warn("ignored; the helper gives the user name")
	}
	return source
}
