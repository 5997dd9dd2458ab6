import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryForever;

/**
 * For each line "NAME HOLDER SUCCESSOR" of its input, takes a lock through the first
 * server and queues for it through the second. Both clients are in one process, so
 * one clock times them. The line "end" closes them.
 */
public class CuratorHolder {
    public static void main(String[] args) throws Exception {
        int lease = Integer.parseInt(args[0]);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            String name = words[0];
            try (CuratorFramework holder = connect(words[1], lease);
                    CuratorFramework successor = connect(words[2], lease)) {
                new InterProcessMutex(holder, "/" + name).acquire();
                // SUSPENDED is the earliest word that Curator gives, and what its manual says to act on.
                holder.getConnectionStateListenable().addListener((client, state) -> {
                    if (!state.isConnected()) {
                        say(name, "told");
                    }
                });
                new Thread(() -> succeed(successor, name)).start();
                while (successor.getChildren().forPath("/" + name).size() < 2) {
                    Thread.sleep(10);
                }
                say(name, "queued");
                input.readLine();
            }
        }
    }

    static CuratorFramework connect(String server, int lease) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.builder().connectString(server)
                .sessionTimeoutMs(lease).connectionTimeoutMs(lease).ensembleTracker(false)
                .retryPolicy(new RetryForever(100)).build();
        client.start();
        client.blockUntilConnected();
        return client;
    }

    static void succeed(CuratorFramework successor, String name) {
        try {
            new InterProcessMutex(successor, "/" + name).acquire();
            say(name, "granted");
        } catch (Exception e) {
            e.printStackTrace();
        }
    }

    static void say(String name, String event) {
        System.out.println(name + " " + event + " " + System.nanoTime());
    }
}
