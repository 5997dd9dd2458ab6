import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Executors;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * The crowd of crowd.go on Curator's InterProcessMutex, or on its InterProcessMultiLock if TOGETHER
 * is not 0. The argument is ZooKeeper's address, and each line on standard input runs one round:
 * LABEL MILLISECONDS CLIENTS WORKERS NAMING SECTION_MS TOGETHER.
 */
public class CuratorLocks {
  static final int HOT_NAMES = 1000;
  static final AtomicLong fresh = new AtomicLong();
  static final List<CuratorFramework> clients = new ArrayList<>();
  static AtomicIntegerArray inside;
  static String naming;
  static long sectionMillis;
  static int together;

  public static void main(String[] args) throws Exception {
    ExecutorService pool = Executors.newCachedThreadPool();
    try (BufferedReader in = new BufferedReader(new InputStreamReader(System.in))) {
      for (String line; (line = in.readLine()) != null; ) {
        String[] words = line.split(" ");
        connect(args[0], Integer.parseInt(words[2]));
        int workers = clients.size() * Integer.parseInt(words[3]);
        naming = words[4];
        sectionMillis = Long.parseLong(words[5]);
        together = Integer.parseInt(words[6]);
        inside = new AtomicIntegerArray(Math.max(HOT_NAMES, workers));
        round(pool, workers, words[0], Long.parseLong(words[1]));
      }
    } catch (Exception e) {
      e.printStackTrace();
    }
    System.exit(1);
  }

  static void connect(String address, int wanted) throws InterruptedException {
    while (clients.size() > wanted) {
      clients.remove(clients.size() - 1).close();
    }
    while (clients.size() < wanted) {
      CuratorFramework client = CuratorFrameworkFactory.newClient(address, 10000, 5000, new ExponentialBackoffRetry(100, 3));
      client.start();
      client.blockUntilConnected();
      clients.add(client);
    }
  }

  static void round(ExecutorService pool, int workers, String label, long millis) throws Exception {
    long start = System.nanoTime();
    List<Future<long[]>> results = new ArrayList<>();
    for (int i = 0; i < workers; i++) {
      int worker = i;
      results.add(pool.submit(() -> work(worker, start + millis * 1_000_000)));
    }
    LongStream.Builder all = LongStream.builder();
    long[] byClient = new long[clients.size()];
    for (int i = 0; i < workers; i++) {
      long[] waits = results.get(i).get();
      Arrays.stream(waits).forEach(all);
      byClient[i % clients.size()] += waits.length;
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    long[] waits = all.build().sorted().toArray();
    int n = waits.length;
    System.out.printf(Locale.ROOT, "%s figures %f %f %f %f %f%n%s over%n", label, n / seconds,
        waits[n / 2] / 1e6, waits[(int) (n * 0.99)] / 1e6, waits[n - 1] / 1e6,
        Arrays.stream(byClient).min().getAsLong() * (double) clients.size() / n, label);
  }

  static InterProcessLock newLock(CuratorFramework client, String path) {
    if (together == 0) {
      return new InterProcessMutex(client, path);
    }
    return new InterProcessMultiLock(client, IntStream.range(0, together).mapToObj(i -> path + "-" + i).toList());
  }

  // Each request gets a mutex object of its own: threads that share one are far slower.
  static long[] work(int worker, long end) throws Exception {
    LongStream.Builder waits = LongStream.builder();
    for (long asked = System.nanoTime(); asked < end; asked = System.nanoTime()) {
      int number = switch (naming) {
        case "one" -> 0;
        case "hot" -> (int) Math.pow(HOT_NAMES, ThreadLocalRandom.current().nextDouble()) - 1;
        default -> worker;
      };
      String path = "/curator/" + (naming.equals("new") ? fresh.incrementAndGet() : number);
      InterProcessLock mutex = newLock(clients.get(worker % clients.size()), path);
      mutex.acquire();
      waits.add(System.nanoTime() - asked);
      if (inside.incrementAndGet(number) > 1) {
        throw new IllegalStateException("two holders of " + path);
      }
      if (sectionMillis > 0) {
        Thread.sleep(sectionMillis);
      }
      inside.decrementAndGet(number);
      mutex.release();
    }
    return waits.build().toArray();
  }
}
