package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/salefile"
)

func applyCommand() *cobra.Command {
	var (
		server remote
		name   string
		check  bool
	)
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Create sales from YAML or JSON files, or change them to match",
		Long: "Create sales from YAML or JSON files, or change them to match. The file - is standard input.\n\n" +
			"If any file is faulty, none is applied. A sale that the server refuses does not stop the others.",
		Example: "  ticketd sale apply examples/g1304.yaml --name g1304-2027-02-05\n  ticketd sale apply sales/*.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			files, err := readSaleFiles(paths, name, cmd.InOrStdin())
			if err != nil {
				return err
			}
			if !check {
				return apply(cmd, &server, files)
			}
			for _, file := range files {
				err = cmp.Or(err, printJSON(cmd.OutOrStdout(), file.Definition))
			}
			return err
		},
	}
	server.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&name, "name", "", "the sale's `name`, for one file (default: the name in the file, or else the file's own)")
	cmd.Flags().BoolVar(&check, "check", false, "only check the files, and print each definition as it would be stored")
	return cmd
}

// readSaleFiles returns the faults of all files together.
func readSaleFiles(paths []string, name string, stdin io.Reader) (files []salefile.File, faults error) {
	if name != "" && len(paths) > 1 {
		return nil, errors.New("--name is for one file; with several, each has its own name")
	}
	sources := map[string]string{} // by the name of the sale
	for _, path := range paths {
		file, err := readSaleFile(path, name, stdin)
		if other, taken := sources[file.Name]; err == nil && taken {
			err = fmt.Errorf("%s and %s both describe the sale %s", other, path, file.Name)
		}
		files, sources[file.Name], faults = append(files, file), path, errors.Join(faults, err)
	}
	return files, faults
}

func readSaleFile(path, name string, stdin io.Reader) (salefile.File, error) {
	r, source, ownName := stdin, "standard input", ""
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return salefile.File{}, err
		}
		defer opened.Close()
		r, source, ownName = opened, path, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	}
	file, err := salefile.Read(r)
	if err != nil {
		return file, fmt.Errorf("%s: %w", source, err)
	}
	if file.Name = cmp.Or(name, file.Name, ownName); file.Name == "" {
		return file, fmt.Errorf("%s: the sale has no name; give it one in the file, or with --name", source)
	}
	if err := catalogue.CheckName(file.Name); err != nil {
		return file, fmt.Errorf("%s: %.140q: %w; --name gives another", source, file.Name, err)
	}
	return file, nil
}

func apply(cmd *cobra.Command, server *remote, files []salefile.File) (refusals error) {
	client, err := server.client(access.Admin)
	if err != nil {
		return err
	}
	for _, file := range files {
		outcome, err := client.Define(cmd.Context(), file.Name, file.Definition)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", file.Name, describeOutcome(outcome))
			continue
		}
		if refusals = errors.Join(refusals, fmt.Errorf("%s: %w", file.Name, err)); !apiclient.Refused(err) {
			break
		}
	}
	return refusals
}

func describeOutcome(outcome sale.Outcome) string {
	switch {
	case outcome.Created:
		return "created"
	case outcome.Changed:
		return "changed"
	}
	return "unchanged"
}
