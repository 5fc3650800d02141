package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/webhook"
)

// A webhook's URL may be a secret, so no message here quotes a value that might be one.

const webhookExample = `{"url": "https://chat.example.com/tfmesos", "events": ["job.failed", "gpu.*"], "secretFile": "webhook-secret"}`

var (
	webhookHints = doc.Hints{"uri": "url", "address": "url", "endpoint": "url", "event": "events", "types": "events", "on": "events", "keyfile": "secretFile"}
	receiverName = regexp.MustCompile(`^[\w.:-]{1,300}$`)
	eventName    = regexp.MustCompile(`^[\w.* -]{1,40}$`)
)

func (f *File) readWebhooks(v doc.Value, dir folder) {
	var items []doc.Value
	switch {
	case v.Kind() == doc.List:
		items = v.Items("")
	case v.Given():
		items = []doc.Value{v}
	}
	lines := map[string]int{}
	for _, item := range items {
		if item.Kind() != doc.Object {
			item.Refuse("a webhook must be an object", "write it like "+webhookExample)
			continue
		}
		receiver := readReceiver(item, dir)
		if line, taken := lines[receiver.Name]; taken && receiver.Name != "" {
			item.Refuse(fmt.Sprintf("the webhook on line %d has the same url or name", line), `list all its events in one of the two, or give each its own "name"`)
		}
		lines[receiver.Name], f.lines[webhookSecretKey(len(f.Webhooks))] = item.Line(), item.Peek("secretFile").Line()
		f.Webhooks = append(f.Webhooks, receiver)
	}
}

func webhookSecretKey(i int) string { return fmt.Sprintf("webhooks[%d].secretFile", i) }

func readReceiver(v doc.Value, dir folder) webhook.Receiver {
	fields, _ := v.Fields(webhookExample, webhookHints)
	defer fields.Close()
	secretFile := fields.Get("secretFile")
	receiver := webhook.Receiver{Events: readEvents(fields.Get("events"))}
	if strings.Contains(text(secretFile), "://") {
		secretFile.Refuse("this is a URL, not a file", `give the URL as "url", and name a file here; `+webhook.SecretFix)
	} else {
		receiver.SecretFile = dir.path(secretFile)
	}
	if address := readWebhookURL(fields); address != nil {
		receiver.URL, receiver.Name = address.String(), webhook.DefaultName(address)
	}
	if name := fields.Get("name"); !name.Empty() {
		if receiver.Name = text(name); !receiverName.MatchString(receiver.Name) {
			name.Refuse("this is no usable name", `use letters, digits and the signs _ . : -, as in "chat"`)
		}
	}
	if !refuseSecrets(fields, `put it in a file that only you can read, and name that with "secretFile"`) && secretFile.Empty() {
		v.Refuse("the webhook has no secret to sign with", fields.FixMissing("secretFile", `name a file that holds one with "secretFile"; `+webhook.SecretFix))
	}
	return receiver
}

func readWebhookURL(fields *doc.Fields) *url.URL {
	const fix = `write it like "https://chat.example.com/tfmesos"`
	v := fields.Get("url")
	if v.Empty() {
		fields.Refuse("the webhook has no url", fields.FixMissing("url", `add "url"`))
		return nil
	}
	address, err := url.Parse(text(v))
	switch {
	case err != nil, address.Scheme != "http" && address.Scheme != "https", address.Hostname() == "", strings.Contains(text(v), " "):
		v.Refuse("this is not an http or https URL", fix)
	case !usablePort(address.Port()):
		v.Refuse("its port is not one from 1 to 65535", fix)
	case address.User != nil:
		v.Refuse(inlineSecret, "give the address alone; the signature shows the receiver who sends")
	default:
		return address
	}
	return nil
}

func usablePort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return text == "" || err == nil && port > 0
}

func readEvents(v doc.Value) (events []string) {
	patterns := webhook.Patterns()
	fix := "give any of " + strings.Join(patterns, ", ")
	if v.Given() && v.Empty() {
		v.Refuse("this names no event", `leave "events" out for all of them, or remove the webhook`)
	}
	for _, item := range oneOrMore(v) {
		for _, name := range commaList(item) {
			switch {
			case slices.Contains(patterns, name):
				events = append(events, name)
			case slices.Contains(patterns, name+".*"):
				item.Refuse(fmt.Sprintf("there is no event %q", name), fmt.Sprintf("did you mean %q?", name+".*"))
			case eventName.MatchString(name) && !urlLike.MatchString(text(item)):
				item.Refuse(fmt.Sprintf("there is no event %q", name), doc.DidYouMean(name, patterns, fix))
			default:
				item.Refuse("this is no event's name", fix)
			}
		}
	}
	return events
}

// Receivers returns the Webhooks with the keys from their secret files, and a warning for each key that is short.
// Only a server reads those files, since a client may share the config file.
func (f *File) Receivers() (receivers []webhook.Receiver, warnings []string, err error) {
	for i, receiver := range f.Webhooks {
		where := f.Where(webhookSecretKey(i))
		if receiver.Keys, err = webhook.ReadKeys(receiver.SecretFile); errors.As(err, new(*fs.PathError)) {
			err = fmt.Errorf("%w; name a file that the server can read, with a secret in it; %s", err, webhook.SecretFix)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", where, err)
		}
		if slices.ContainsFunc(receiver.Keys, func(key []byte) bool { return len(key) < webhook.MinKeyBytes }) {
			warnings = append(warnings, fmt.Sprintf("%s: a secret of under %d bytes might be guessed; %s", where, webhook.MinKeyBytes, webhook.SecretFix))
		}
		receivers = append(receivers, receiver)
	}
	return receivers, warnings, nil
}
