package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

const clusterSale = "rush"

func newCluster() *cobra.Command {
	var stock int
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Run ZooKeeper, Redis, three replicas and nginx, to try by hand",
		Long: `Cluster starts a whole deployment on loopback with one sale, and prints commands
to try on it. Ctrl-C stops it and removes its data.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := cluster.New()
			if err != nil {
				return err
			}
			defer c.Close()
			fmt.Fprintln(cmd.ErrOrStderr(), "Starting ZooKeeper, Redis, three replicas and nginx...")
			d, err := deployOn(cmd.Context(), c, stock)
			if err != nil {
				return err
			}
			d.show(cmd.OutOrStdout(), stock)
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().IntVar(&stock, "stock", 5000, "tickets on sale")
	return cmd
}

type deployment struct {
	rig.Deployment
	orderFile string
}

func deployOn(ctx context.Context, c *cluster.Cluster, stock int) (d deployment, err error) {
	if d.Deployment, err = rig.Deploy(ctx, c, 3); err != nil {
		return d, err
	}
	dir, err := c.Dir("ab")
	if err != nil {
		return d, err
	}
	d.orderFile = filepath.Join(dir, "order.json")
	if err := os.WriteFile(d.orderFile, []byte(rig.OneTicket), 0o600); err != nil {
		return d, err
	}
	return d, d.CreateSale(ctx, clusterSale, stock)
}

func (d deployment) show(out io.Writer, stock int) {
	fmt.Fprintf(out, "\nnginx      %s\n", d.URL)
	for _, r := range d.Replicas {
		fmt.Fprintf(out, "ticketd    %s, process %d\n", r.URL, r.PID())
	}
	fmt.Fprintf(out, `store      %[1]s
lock       %[2]s
admin key  %[3]s

The sale %[4]q has %[5]d tickets. Watch it at %[6]s/console/sales/%[4]s
and, in another terminal, ask for twice as many:

  ab -k -l -n %[7]d -c %[8]d -p '%[9]s' -T application/json -H 'Authorization: Bearer %[10]s' %[6]s%[11]s

ab counts those who find it sold out as "Non-2xx responses". Then check the ledger:

  '%[12]s' audit --store %[1]s

Ctrl-C stops the cluster and removes its data.
`, d.Store, d.ZooKeeper.URL(), rig.AdminKey, clusterSale, stock, d.URL, 2*stock, min(2*stock, 200), d.orderFile, rig.ShopKey, rig.OrdersPath(clusterSale), d.Ticketd)
}
