package main

import (
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
)

// remote is the running service that the flags point to.
type remote struct{ url, data string }

func (r *remote) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.url, "url", "http://127.0.0.1:8080", "`URL` of a running ticketd")
	flags.StringVar(&r.data, "data", defaultData, "`directory` with the keys, if none is in the environment")
	fromEnvironment(flags)
}

// client returns one whose key has at least the given role.
func (r *remote) client(need access.Role) (apiclient.Client, error) {
	key, err := access.ClientKey(need, r.data)
	url := r.url
	if !strings.Contains(url, "://") {
		url = "http://" + url
	}
	return apiclient.Client{URL: url, Key: key}, err
}

// reportCommand makes cmd fetch a value, and print it as a table or as JSON.
func reportCommand[T any](cmd *cobra.Command, need access.Role, fetch func(*cobra.Command, apiclient.Client, []string) (T, error), tabulate func(io.Writer, T)) *cobra.Command {
	var server remote
	server.addFlags(cmd.Flags())
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := server.client(need)
		if err != nil {
			return err
		}
		value, err := fetch(cmd, client, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), value)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		tabulate(table, value)
		return table.Flush()
	}
	return cmd
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// groupCommand returns a command that only holds others.
func groupCommand(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short,
		Args: cobra.NoArgs, // so that a mistyped subcommand fails
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}
