package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// tokenView is a token as the commands print it. Only create knows the token itself.
type tokenView struct {
	ID        string       `json:"id"`
	Token     string       `json:"token,omitempty"`
	User      string       `json:"user"`
	Role      auth.Role    `json:"role"`
	RunAs     *job.Account `json:"runAs,omitempty"`
	CreatedAt time.Time    `json:"createdAt"`
	ExpiresAt time.Time    `json:"expiresAt,omitzero"`
}

func viewToken(t auth.Token) tokenView {
	return tokenView{ID: t.ID(), User: t.User, Role: t.Role, RunAs: t.RunAs, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt}
}

func tokenCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, list and revoke the tokens of a server's users",
		Long: `Make, list and revoke the tokens of a server's users.

Run it on the server's machine, with the server's --data. A running server obeys
at its next request. From the first token on, it answers nobody without one.`,
		Example: "  tfmesos token create ada\n  tfmesos token revoke ada",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().String("data", "tfmesos-data", "`DIR` that holds the server's state")
	cmd.AddCommand(tokenCreateCommand(term), &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List the tokens", Example: "  tfmesos token ls --data /var/lib/tfmesos", Args: cobra.NoArgs,
		RunE: withTokens(term, func(file auth.File, _ []string) error {
			tokens, err := file.Read()
			if errors.Is(err, fs.ErrNotExist) {
				term.Say("there is no %s; make a token with tfmesos token create", file)
			} else if err != nil {
				return err
			}
			return printTokens(term, tokens)
		}),
	}, &cobra.Command{
		Use: "revoke ID|USER", Short: "Revoke a token, or all those of a user, whose jobs go on", Args: cmdutil.Needs("a token's id, or a user's name", 1),
		Example: "  tfmesos token revoke 5f2b9c0e71aa\n  tfmesos token revoke ada",
		RunE: withTokens(term, func(file auth.File, args []string) error {
			revoked, err := file.Revoke(args[0])
			if err != nil {
				return err
			}
			term.Say("revoked in %s:", file)
			return printTokens(term, revoked)
		}),
	})
	return cmd
}

func withTokens(term *cmdutil.Terminal, do func(auth.File, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		file, err := term.ConfigFile()
		if err != nil {
			return err
		}
		if !cmd.Flag("data").Changed {
			if err := cmdutil.CheckRead(file); err != nil {
				return err
			}
		}
		dir, err := filepath.Abs(cmdutil.FlagOr(cmd, "data", file.Data))
		if err != nil {
			return err
		}
		if err = checkDataFolder(term, dir, cmd.Name() == "create" && (cmd.Flag("data").Changed || file.Data != "")); err == nil {
			err = do(auth.File(filepath.Join(dir, auth.FileName)), args)
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w; run this as the server's account, and with its --data", err)
		}
		return err
	}
}

// checkDataFolder refuses a folder that is no server's. With mayBeNew it takes an empty or missing
// one, since a server that listens on the network needs a token before its first start.
func checkDataFolder(term *cmdutil.Terminal, dir string, mayBeNew bool) error {
	for _, name := range []string{store.FileName, auth.FileName} {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(dir))
	}
	// A new file system has lost+found, and a new home its dot files.
	inUse := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" && !strings.HasPrefix(e.Name(), ".") })
	if !mayBeNew || inUse || err != nil {
		return fmt.Errorf("%s is no server's data folder, since it has no %s; run this with its --data, or start serve on this folder first", dir, store.FileName)
	}
	term.Say("warning: no server has run on %s yet; the token counts only for one that is started with that --data", dir)
	return nil
}

func tokenCreateCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create USER",
		Short: "Make a token, and print it this once",
		Example: `  tfmesos token create ada --run-as ada > ada.token
  tfmesos token create dashboard --role read-only --expires 2160h`,
		Args: cmdutil.Needs("one user's name", 1),
	}
	role := cmd.Flags().String("role", string(auth.User), "read-only, user or admin")
	runAs := cmd.Flags().String("run-as", "", "`ACCOUNT` that all its tasks run as: one of this machine's, NAME:UID:GID, or UID:GID (default a uid of its own; any for an admin)")
	expires := cmd.Flags().Duration("expires", 0, "how long it lasts, such as 720h (default for ever)")
	cmd.RunE = withTokens(term, func(file auth.File, args []string) (err error) {
		record := auth.Token{User: args[0], Role: auth.Role(*role), CreatedAt: time.Now().UTC()}
		if cmd.Flag("expires").Changed {
			if record.ExpiresAt = record.CreatedAt.Add(*expires); *expires <= 0 {
				return errors.New("--expires must be a duration such as 720h")
			}
		}
		if cmd.Flag("run-as").Changed {
			if record.RunAs, err = parseAccount(*runAs); err != nil {
				return err
			}
		}
		token, err := file.Create(&record)
		if err != nil {
			return err
		}
		term.Say("token %s for %s (%s) is in %s, as a hash: it cannot be shown again", record.ID(), record.User, record.Role, file)
		if record.Role != auth.Admin && record.RunAs != nil && isServersAccount(record.RunAs, file) {
			term.Say("warning: its tasks run as root or as the server's account, so they can reach all users' files")
		}
		view := viewToken(record)
		view.Token = token
		return term.Print(view, func(w io.Writer) { fmt.Fprintln(w, token) })
	})
	return cmd
}

func isServersAccount(account *job.Account, file auth.File) bool {
	uid, _, _ := strings.Cut(account.IDs, ":")
	info, err := os.Stat(string(file))
	return uid == "0" || err == nil && uid == fmt.Sprint(info.Sys().(*syscall.Stat_t).Uid)
}

// parseAccount leaves the form of the ids to be checked with the rest of the token.
func parseAccount(text string) (*job.Account, error) {
	switch name, ids, _ := strings.Cut(text, ":"); strings.Count(text, ":") {
	case 0:
		account, err := user.Lookup(text)
		if err != nil {
			account, err = user.LookupId(text)
		}
		if err != nil {
			return nil, fmt.Errorf("--run-as: this machine has no account %q; give NAME:UID:GID as the agents have it", text)
		}
		return &job.Account{Name: account.Username, IDs: account.Uid + ":" + account.Gid}, nil
	case 1:
		return &job.Account{IDs: text}, nil
	default:
		return &job.Account{Name: name, IDs: ids}, nil
	}
}

func printTokens(term *cmdutil.Terminal, tokens []auth.Token) error {
	views := make([]tokenView, len(tokens))
	for i, token := range tokens {
		views[i] = viewToken(token)
	}
	return term.Print(map[string]any{"tokens": views}, func(w io.Writer) {
		table := cmdutil.Table{{"ID", "USER", "ROLE", "RUNS AS", "CREATED", "EXPIRES"}}
		for _, token := range tokens {
			runAs, expires := "", "never"
			if account := token.Account(tokens); account != nil {
				runAs = strings.TrimSpace(account.Name + " " + account.IDs)
			}
			if token.Expired(time.Now()) {
				expires = "expired"
			} else if !token.ExpiresAt.IsZero() {
				expires = token.ExpiresAt.Local().Format(time.DateTime)
			}
			table.Row(token.ID(), token.User, string(token.Role), cmp.Or(runAs, "any"), token.CreatedAt.Local().Format(time.DateTime), expires)
		}
		table.Print(w)
	})
}
