import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A lock that `ticketlock hold` keeps. Copy this class into your program.
 *
 * <pre>TICKETLOCK_BACKEND=zk://127.0.0.1:2181 java Hold.java orders/42 10</pre>
 */
public final class Hold implements AutoCloseable {
    public final long token;
    /** Reaches zero when the work must stop. */
    public final CountDownLatch lost = new CountDownLatch(1);
    private final Process holder;

    /** Waits for the lock, for up to a minute. */
    public Hold(String name) throws IOException {
        holder = new ProcessBuilder("ticketlock", "hold", "--wait", "60", "--", name)
                .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        var output = new BufferedReader(new InputStreamReader(holder.getInputStream(), StandardCharsets.UTF_8));
        Matcher grant = Pattern.compile("\"token\":\"(\\d+)\"").matcher(String.valueOf(output.readLine()));
        if (!grant.find()) {
            throw new IOException("did not get the lock " + name);
        }
        token = Long.parseLong(grant.group(1));
        var watcher = new Thread(() -> {
            try {
                output.lines().findFirst(); // a second line, or the end of the output
            } finally {
                lost.countDown();
            }
        });
        watcher.setDaemon(true);
        watcher.start();
    }

    /** Frees the lock, and throws if it was lost before. */
    @Override
    public void close() throws IOException, InterruptedException {
        holder.getOutputStream().close();
        if (holder.waitFor() != 0) {
            throw new IOException("lost the lock");
        }
    }

    public static void main(String[] args) throws InterruptedException {
        try (var hold = new Hold(args[0])) {
            for (int step = 0; step < Integer.parseInt(args[1]); step++) {
                System.out.println("step " + step + " with token " + hold.token);
                if (hold.lost.await(100, TimeUnit.MILLISECONDS)) {
                    break;
                }
            }
        } catch (IOException e) {
            System.out.println(e.getMessage());
            System.exit(1);
        }
        System.out.println("done");
    }
}
