package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	pb "github.com/tfmesos/tfmesos/proto"
)

// Images passes on each tag and digest of the engine's images, until add returns false. A tagged one with no digest has its id for one.
func (e *Engine) Images(ctx context.Context, add func(name string) bool) error {
	reply, err := e.get(ctx, "/images/json")
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	// One image at a time: with its labels, a long list is megabytes.
	list := json.NewDecoder(reply.Body)
	if _, err := list.Token(); err != nil {
		return err
	}
	for list.More() {
		var image struct {
			ID                    string
			RepoTags, RepoDigests []string
		}
		if err := list.Decode(&image); err != nil {
			return err
		}
		if len(image.RepoDigests) == 0 && len(image.RepoTags) > 0 && image.ID != "" { // a rerun asks for it so
			image.RepoDigests = []string{image.ID}
		}
		for _, name := range slices.Concat(image.RepoTags, image.RepoDigests) {
			if !strings.HasPrefix(name, "<none>") && !add(name) {
				return nil
			}
		}
	}
	_, err = list.Token()
	return err
}

// Has reports whether the engine has an image.
func (e *Engine) Has(ctx context.Context, image string) (bool, error) {
	reply, err := e.get(ctx, "/images/"+image+"/json")
	if refusal, ok := errors.AsType[*ReplyError](err); ok && refusal.Status == http.StatusNotFound {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, reply.Body.Close()
}

// Inspect describes an image that the engine has.
func (e *Engine) Inspect(ctx context.Context, image string) (inspected pb.InspectedImage, err error) {
	reply, err := e.get(ctx, "/images/"+image+"/json")
	if err != nil {
		return inspected, err
	}
	defer reply.Body.Close()
	err = json.NewDecoder(reply.Body).Decode(&inspected)
	return inspected, err
}

// An Event is one message about a pull's progress.
type Event struct {
	// ID names a layer.
	ID             string
	Status         string
	ProgressDetail struct{ Current, Total int64 }
}

// Pull fetches one tag or digest of a repository. The end of ctx aborts it in the engine too.
func (e *Engine) Pull(ctx context.Context, repository, version string, login *pb.Login, onEvent func(Event)) error {
	header := http.Header{}
	if login != nil {
		header.Set("X-Registry-Auth", AuthHeader(login))
	}
	query := url.Values{"fromImage": {repository}, "tag": {version}}
	return e.create(ctx, query, header, nil, onEvent)
}

// ImportEmpty makes an image that contains only the folders which NVIDIA's container hook writes to.
func (e *Engine) ImportEmpty(ctx context.Context, name string) error {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, dir := range []string{"etc/", "tmp/", "usr/", "usr/bin/", "usr/lib/"} {
		_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}) // into memory
	}
	_ = archive.Close()
	// Mesos refuses an image that has no variable.
	query := url.Values{"fromSrc": {"-"}, "repo": {name}, "changes": {"ENV PATH=/usr/bin"}}
	return e.create(ctx, query, http.Header{"Content-Type": {"application/x-tar"}}, &layer, func(Event) {})
}

func (e *Engine) create(ctx context.Context, query url.Values, header http.Header, content io.Reader, onEvent func(Event)) error {
	reply, err := e.call(ctx, http.MethodPost, url.URL{Path: "/images/create", RawQuery: query.Encode()}, header, content)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	for stream := json.NewDecoder(reply.Body); ; {
		var line struct {
			Event
			Error       string
			ErrorDetail struct{ Message string }
		}
		if err := stream.Decode(&line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if message := cmp.Or(line.ErrorDetail.Message, line.Error); message != "" {
			return &ReplyError{http.StatusOK, message}
		}
		onEvent(line.Event)
	}
}

// AuthHeader returns a login as it travels to the engine. It is as secret as the login.
func AuthHeader(login *pb.Login) string {
	text, _ := json.Marshal(map[string]string{ // strings always encode
		"serveraddress": login.Server, "username": login.Username, "password": login.Password, "identitytoken": login.IdentityToken,
	})
	return base64.URLEncoding.EncodeToString(text)
}
