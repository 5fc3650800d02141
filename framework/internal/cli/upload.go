package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

func addUploadFlag(cmd *cobra.Command) {
	cmd.Flags().String("upload", "", fmt.Sprintf(
		"copy `DIR` into each task's sandbox and start the command there; honours ignore files; at most %d MiB", upload.MaxBytes>>20))
}

// applyUpload packs the folder that --upload names, if any, for submitFiles to send with these files.
func applyUpload(cmd *cobra.Command, term *terminal, files []jobFile) error {
	flag := cmd.Flag("upload")
	if !flag.Changed {
		return nil
	}
	dir := flag.Value.String()
	if dir == "" {
		return errors.New("--upload is empty; name a folder, or . for this one")
	}
	config, err := term.configFile()
	if err != nil {
		return err
	}
	archive, err := upload.Pack(dir, config.Data, flagOr(cmd, "output-root", config.OutputRoot), config.TokenFile)
	if err != nil {
		return fmt.Errorf("--upload %s: %w", dir, err)
	}
	for _, warning := range archive.Warnings {
		term.say("warning: --upload %s: %s", dir, warning)
	}
	summary := counted(archive.Files, "file") + ", " + units.BytesSize(float64(archive.Size))
	if len(archive.IgnoreFiles) > 0 {
		summary += ", after " + strings.Join(archive.IgnoreFiles, " and ")
	}
	term.say("uploading %s: %s", dir, summary)
	for i := range files {
		files[i].upload = archive
	}
	return nil
}

// sendUpload sends the files' archive, once, and names it in their options.
func sendUpload(ctx context.Context, c *client.Client, files []jobFile) error {
	if len(files) == 0 || files[0].upload == nil {
		return nil
	}
	stored, err := c.Upload(ctx, files[0].upload.Data)
	for i := range files {
		files[i].options.Upload = stored.ID
	}
	return fromServer(err)
}
