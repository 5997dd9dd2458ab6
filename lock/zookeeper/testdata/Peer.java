import java.io.BufferedReader;
import java.io.Closeable;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;

/** Runs Curator's recipes on request. A line is "LABEL COMMAND [ARGUMENTS]", and its answer "LABEL done [RESULT]". */
public class Peer {
  static CuratorFramework client;
  static InterProcessReadWriteLock readWrite;
  static InterProcessLock held;
  static Closeable election;

  public static void main(String[] args) throws Exception {
    client = CuratorFrameworkFactory.newClient(args[0], 60000, 60000, new ExponentialBackoffRetry(100, 3));
    client.start();
    try (BufferedReader in = new BufferedReader(new InputStreamReader(System.in))) {
      for (String line; (line = in.readLine()) != null; ) {
        String[] words = line.split(" ");
        System.out.println(words[0] + " done " + run(words));
      }
    } catch (Exception e) {
      e.printStackTrace();
    }
    System.exit(1);
  }

  static String run(String[] words) throws Exception {
    switch (words[1]) {
      case "mutex" -> acquire(new InterProcessMutex(client, words[2]));
      case "read" -> acquire(new InterProcessReadWriteLock(client, words[2]).readLock());
      case "write" -> acquire((readWrite = new InterProcessReadWriteLock(client, words[2])).writeLock());
      case "downgrade" -> {
        acquire(readWrite.readLock());
        readWrite.writeLock().release();
      }
      case "lead" -> {
        LeaderLatch latch = new LeaderLatch(client, words[2], "java");
        election = latch;
        latch.start();
        latch.await();
      }
      case "select" -> select(words[2]);
      case "semaphore" -> acquire(new InterProcessSemaphoreMutex(client, words[2]));
      case "leader" -> {
        return new LeaderLatch(client, words[2]).getLeader().getId();
      }
      case "release" -> release();
      case "count" -> count(words[2], Path.of(words[3]), Integer.parseInt(words[4]));
      default -> throw new IllegalArgumentException(words[1]);
    }
    return "";
  }

  static void acquire(InterProcessLock lock) throws Exception {
    lock.acquire();
    held = lock;
  }

  static void select(String path) throws Exception {
    CountDownLatch leading = new CountDownLatch(1);
    LeaderSelector selector = new LeaderSelector(client, path, new LeaderSelectorListenerAdapter() {
      @Override
      public void takeLeadership(CuratorFramework client) throws Exception {
        leading.countDown();
        Thread.sleep(Long.MAX_VALUE);
      }
    });
    election = selector;
    selector.start();
    leading.await();
  }

  static void release() throws Exception {
    if (election == null) {
      held.release();
    } else {
      election.close();
      election = null;
    }
  }

  static void count(String path, Path counter, int times) throws Exception {
    for (int i = 0; i < times; i++) {
      acquire(new InterProcessMutex(client, path));
      Files.writeString(counter, Integer.toString(Integer.parseInt(Files.readString(counter)) + 1));
      release();
    }
  }
}
