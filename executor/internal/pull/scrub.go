package pull

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	pb "github.com/tfmesos/tfmesos/proto"
)

const hiddenText = "[hidden]"

// scrub takes a login's secrets out of a message, in each spelling in which a
// registry or proxy may echo them. It also takes out what a login obtains: bearer
// tokens, and the queries of signed addresses.
func scrub(message string, login *pb.Login) string {
	if login != nil {
		spellings := []string{docker.AuthHeader(login)}
		for _, secret := range []string{login.Password, login.IdentityToken} {
			if secret == "" {
				continue
			}
			asJSON, _ := json.Marshal(secret) // a string always encodes
			asGo := strconv.Quote(secret)
			spellings = append(spellings, secret, url.QueryEscape(secret), url.PathEscape(secret),
				string(asJSON[1:len(asJSON)-1]), asGo[1:len(asGo)-1],
				base64.RawStdEncoding.EncodeToString([]byte(login.Username+":"+secret)))
		}
		// The longest first, lest one that is part of another leave the rest of that.
		slices.SortFunc(spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		var pairs []string
		for _, s := range spellings {
			pairs = append(pairs, s, hiddenText)
		}
		message = strings.NewReplacer(pairs...).Replace(message)
	}
	return regexp.MustCompile(`(https?://[^\s"?]*\?|Bearer )[^\s"]+`).ReplaceAllString(message, "${1}"+hiddenText)
}
