package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock"
)

func breakCommand(b *backend) *cobra.Command {
	var (
		f     format
		token int64
		force bool
	)
	cmd := &cobra.Command{
		Use:   "break NAME --token T",
		Short: "Take a lock from its holder",
		Long: `Take a lock from the holder with this token, and wait until it has let go. The
holder is told first, so its command has ended before a successor starts. The
token, which show prints, keeps you from breaking a later holder by mistake.

A holder that uses another library cannot be told. Breaking it needs --force,
and it goes on running beside its successor.`,
		Example: `  ticketlock show deploy
  ticketlock break deploy --token 4404019200`,
		Args: func(cmd *cobra.Command, args []string) error {
			if token < 1 {
				return errors.New("--token must be the token of a holder, as show prints it")
			}
			return oneName(cmd, args)
		},
		RunE: b.with(func(ctx context.Context, locks *lock.Client, args []string) error {
			if err := breakHold(ctx, locks, args[0], token, force); err != nil {
				return err
			}
			return f.print(breakage{Name: args[0], Token: token, Broken: true})
		}),
	}
	cmd.Flags().Int64Var(&token, "token", 0, "break the holder whose token is `T`")
	cmd.Flags().BoolVar(&force, "force", false, "break even a holder that cannot be told")
	f.addFlag(cmd)
	return cmd
}

func breakHold(ctx context.Context, locks *lock.Client, name string, token int64, force bool) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() { giveUp(awaitOutage(ctx, locks)) }()
	if force {
		return locks.ForceBreak(ctx, name, token)
	}
	err := locks.Break(ctx, name, token)
	if errors.Is(err, lock.ErrForeign) {
		return fmt.Errorf("%w: stop that process, then add --force", err)
	}
	return err
}

type breakage struct {
	Name   string `json:"name"`
	Token  int64  `json:"token,string"`
	Broken bool   `json:"broken"`
}

func (b breakage) writeText(w io.Writer) {
	fmt.Fprintf(w, "token %d no longer holds %q\n", b.Token, b.Name)
}
