package pull

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A fault is what the engine's message amounts to. Its status says little: nearly all are 500.
type fault int

const (
	unknown  fault = iota
	rejected       // the registry wants a login, or a better one
	hidden         // the registry does not say whether the image is private or absent
	absent
	lasting // a retry would meet the same
	passing
	throttled // the registry takes only so many requests in a second or a minute
)

// The first symptom that matches decides.
var symptoms = []struct {
	pattern string
	fault   fault
	fix     string
}{
	{`no space left on device`, lasting, "free some of the agent's disk, as with `docker image prune --all`"},
	{`x509:|HTTP response to HTTPS client`, lasting, "put the registry's certificate in /etc/docker/certs.d on the agent, or add it to Docker's insecure-registries"},
	{`no matching manifest|no match for platform`, lasting, "use an image that is built for the agent's architecture"},
	{`connection refused|no such host|network is unreachable|no route to host`, lasting, "check the registry's name and port, that it is up, and that the agent can reach it"},
	// Docker Hub counts pulls over hours, and ECR Public bytes over a month.
	{`(?i)pull rate limit|data limit exceeded`, lasting, "wait for the registry's quota to be renewed, or raise it with a login in " + loginSettings},
	{`(?i)toomanyrequests|too many requests|rate exceeded|status(?: code)?:? 429`, throttled, "pull on fewer agents at once, or raise the registry's rate limit with a login in " + loginSettings},
	{`(?i:status(?: code)?):? 5\d\d|\b5\d\d (?:Internal Server|Bad Gateway|Service Unavailable|Gateway Time)`, passing, "try again when the registry has recovered"},
	{`(?i)unauthorized|no basic auth credentials|authentication required|incorrect username or password|token has expired|invalid_grant|status(?: code)?:? 401`, rejected, ""},
	{`repository does not exist or may require`, hidden, ""},
	{`(?:^|: )denied\b|(?i:forbidden)|access denied`, rejected, ""},
	{`manifest unknown|name unknown|not found$|not found:|404 Not Found`, absent, ""},
	{`\bEOF\b|connection reset|broken pipe|(?i:timeout)|deadline exceeded|stream error`, passing, "check the agent's connection to the registry, and try again"},
}

const loginSettings = "`registries` or `dockerConfig` in tfmesos's config file"

// addresses matches what a message quotes from the request, where any word may stand.
const addresses = `https?://[^\s"]*[^\s":]`

func (p *puller) classify(reply *docker.ReplyError) (_ fault, fix string) {
	message := regexp.MustCompile(addresses).ReplaceAllString(reply.Message, "")
	repository := `(?:[\w.:-]+/)*` + regexp.QuoteMeta(p.image.repository)
	own := repository + `[:@]` + regexp.QuoteMeta(p.image.version) + `|(?:for|repository) ` + repository + `[, ]`
	message = regexp.MustCompile(own).ReplaceAllString(message, "")
	for _, s := range symptoms {
		if regexp.MustCompile(s.pattern).MatchString(message) {
			return s.fault, s.fix
		}
	}
	if reply.Status == http.StatusNotFound {
		return absent, ""
	}
	return unknown, "read Docker's log on the agent"
}

// pauses returns the pause before each retry after an error, of which there are none if it would last.
func (p *puller) pauses(err error) []time.Duration {
	if reply, ok := errors.AsType[*docker.ReplyError](err); ok {
		if f, _ := p.classify(reply); f == throttled {
			return p.pace.throttled
		}
	}
	if p.transient(err) {
		return p.pace.backoff
	}
	return nil
}

// transient reports whether another attempt may succeed.
func (p *puller) transient(err error) bool {
	if reply, ok := errors.AsType[*docker.ReplyError](err); ok {
		f, _ := p.classify(reply)
		return f == passing || f == unknown && reply.Status >= http.StatusInternalServerError
	}
	_, unreachable := errors.AsType[*docker.UnreachableError](err)
	// What is left is a connection to the engine that broke.
	return !unreachable && !errors.Is(err, errStalled) && !errors.Is(err, context.Canceled)
}

func (p *puller) explain(err error) *pb.Outcome {
	name, registry := p.image.name, p.image.registry
	if unreachable, ok := errors.AsType[*docker.UnreachableError](err); ok {
		return cause.NoDocker.Because("%s", unreachable.Problem)
	}
	if errors.Is(err, errStalled) {
		return cause.ImageNotPulled.Because("The pull of %s made no progress for %v; check the agent's connection to %s, its disk and Docker's log.", name, p.pace.stall, registry)
	}
	said := quote(err.Error(), p.login())
	reply, ok := errors.AsType[*docker.ReplyError](err)
	if !ok {
		return cause.ImageNotPulled.Because("Docker broke off the pull of %s (%s); read its log on the agent.", name, said)
	}

	switch f, fix := p.classify(reply); {
	case f == rejected && p.login() != nil:
		return cause.WrongPassword.Because("The registry %s rejected the login for %s (%s); correct or renew the user name and password under %s.", registry, name, said, loginSettings)
	case (f == rejected || f == hidden) && p.login() == nil && p.request.LoginProblem != "":
		return cause.LoginRequired.Because("The registry %s wants a login for %s, and the one that is configured could not be had (%s); correct it under %s.",
			registry, name, quote(p.request.LoginProblem, nil), loginSettings)
	case f == rejected:
		return cause.LoginRequired.Because("The registry %s wants a login for %s (%s); add one under %s.", registry, name, said, loginSettings)
	case f == hidden:
		return cause.ImageNotFound.Because("The registry %s has no image %s, or keeps it private; correct the name, or give a login that may read it under %s.", registry, name, loginSettings)
	case f == absent:
		return cause.ImageNotFound.Because("The registry %s has no image %s (%s); correct the name and tag, or push the image.", registry, name, said)
	default:
		return cause.ImageNotPulled.Because("Docker cannot pull %s (%s); %s.", name, said, fix)
	}
}

// quote makes another program's message fit into a reason.
func quote(message string, login *pb.Login) string {
	const most = 400
	line := strings.Join(strings.Fields(scrub(message, login)), " ")
	return strings.TrimRight(fmt.Sprintf("%.*s", most, line), ".")
}
