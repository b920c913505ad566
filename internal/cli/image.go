package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "image",
		GroupID: groupSetup,
		Short:   "Build, pull and list sandbox images",
		Example: `  cordon image pull golang:1
  cordon image list`,
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "build [DOCKERFILE]",
		Short: "Rebuild the image of a Dockerfile or a devcontainer.json",
		Long: `Rebuild the image of a Dockerfile or a devcontainer.json.
Without an argument, build the image in the settings, or else Cordon's default image.`,
		Example: `  cordon image build
  cordon image build ./ci/Dockerfile`,
		Args: requireArgs(0, 1),
		RunE: a.withClient(a.fetchImage),
	}, &cobra.Command{
		Use:     "pull [REF]",
		Short:   "Pull the current version of an image",
		Long:    "Pull the current version of an image. Without an argument, pull the image in the settings.",
		Example: "  cordon image pull node:26",
		Args:    requireArgs(0, 1),
		RunE:    a.withClient(a.fetchImage),
	}, &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the cached images",
		Example: "  cordon image list --json",
		Args:    requireArgs(0, 0),
		RunE:    a.withClient(a.printImages),
	})
	for _, subcommand := range cmd.Commands() {
		a.addJSONFlag(subcommand)
	}
	return cmd
}

// fetchImage implements `image build` and `image pull`.
func (a *app) fetchImage(cmd *cobra.Command, client *sandbox.Client, args []string) error {
	reference := getArg(args, 0)
	if reference == "" {
		settings, err := config.Load(client, false)
		if err != nil {
			return err
		}
		reference = settings.Image
	}
	if reference == "" && cmd.Name() == "build" {
		reference = images.Default
	}
	if reference == "" || reference == api.HostImage {
		return api.NewInvalidArgumentError("there is no image to "+cmd.Name(),
			"Specify an image. The host image uses this machine's files, and is never pulled or built.")
	}
	ctx, _ := a.handleSignals(cmd.Context())
	pinnedReference, err := client.FetchImage(ctx, reference)
	if err != nil {
		return err
	}
	if a.json {
		return report.WriteJSON(a.stdout, struct {
			Pinned string `json:"pinned"`
		}{pinnedReference})
	}
	_, err = fmt.Fprintln(a.stdout, textutil.EscapeLine(pinnedReference))
	return err
}

func (a *app) printImages(_ *cobra.Command, client *sandbox.Client, _ []string) error {
	cachedImages, err := client.ListImages()
	if err != nil {
		return err
	}
	if a.json {
		return report.WriteJSON(a.stdout, cachedImages)
	}
	rows := [][]string{{"SOURCE", "PLATFORM", "SIZE", "USED", "IMAGE"}}
	for _, image := range cachedImages {
		rows = append(rows, []string{
			string(image.Source), textutil.EscapeLine(image.Platform), fmt.Sprintf("%.0f MB", float64(image.Size)/1e6),
			image.Used.Format(time.DateOnly), textutil.EscapeLine(image.Pinned),
		})
	}
	return report.WriteTable(a.stdout, rows)
}
