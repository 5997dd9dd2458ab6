import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.concurrent.Executors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;

/** The usual Java shop: lock, read the stock, write it back less one, unlock. */
public class CuratorShop {
  static final DateTimeFormatter STAMP = DateTimeFormatter.ofPattern("yyyyMMddHHmmss");

  record Answer(int status, String body) {}

  final CuratorFramework curator;
  final Socket redis;
  final BufferedReader replies;
  final String replica;
  final String keyPrefix;

  /** Arguments: ZooKeeper's address, Redis's port, the HTTP port, the prefix of Redis keys. */
  public static void main(String[] args) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    System.setProperty("sun.net.httpserver.maxIdleConnections", "4096");
    CuratorShop shop = new CuratorShop(args[0], Integer.parseInt(args[1]), "127.0.0.1:" + args[2], args[3]);
    HttpServer http = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[2])), 4096);
    http.setExecutor(Executors.newFixedThreadPool(200));
    http.createContext("/readyz", x -> shop.send(x, new Answer(200, "{}")));
    http.createContext("/v1/sales/", x -> shop.send(x, shop.order(x.getRequestURI().getPath().split("/")[3])));
    http.start();
  }

  CuratorShop(String zooKeeper, int redisPort, String replica, String keyPrefix) throws Exception {
    this.replica = replica;
    this.keyPrefix = keyPrefix;
    curator = CuratorFrameworkFactory.newClient(zooKeeper, 10000, 5000, new ExponentialBackoffRetry(100, 3));
    curator.start();
    curator.blockUntilConnected();
    redis = new Socket("127.0.0.1", redisPort);
    redis.setTcpNoDelay(true);
    replies = new BufferedReader(new InputStreamReader(redis.getInputStream()));
  }

  Answer order(String sale) {
    // One mutex object for each request: a shared one wakes every local waiter, and is far slower.
    InterProcessMutex mutex = new InterProcessMutex(curator, "/" + sale);
    try {
      mutex.acquire();
      try {
        return sell(keyPrefix + sale + ":stock", keyPrefix + sale + ":counter");
      } finally {
        mutex.release();
      }
    } catch (Exception e) {
      return new Answer(503, e.toString());
    }
  }

  /** Synchronized because all sales share the connection to Redis. */
  synchronized Answer sell(String stockKey, String counterKey) throws IOException {
    command("MGET " + stockKey + " " + counterKey);
    long left = number(), counter = number() + 1;
    if (left <= 0) {
      return new Answer(409, "{\"code\":\"sold_out\"}");
    }
    command("MSET " + stockKey + " " + (left - 1) + " " + counterKey + " " + counter);
    String number = LocalDateTime.now(ZoneOffset.UTC).format(STAMP) + counter;
    return new Answer(201, "{\"number\":\"" + number + "\",\"state\":\"held\",\"tickets\":[{\"id\":\"" + left + "\"}]}");
  }

  /** Sends a command and reads the first line of its reply. */
  void command(String line) throws IOException {
    redis.getOutputStream().write((line + "\r\n").getBytes());
    String reply = replies.readLine();
    if (reply == null || reply.startsWith("-")) {
      throw new IOException("Redis answered " + reply);
    }
  }

  /** Reads the next element of a reply. A missing key counts as 0. */
  long number() throws IOException {
    return replies.readLine().equals("$-1") ? 0 : Long.parseLong(replies.readLine());
  }

  void send(HttpExchange x, Answer answer) throws IOException {
    byte[] body = answer.body().getBytes();
    x.getRequestBody().readAllBytes();
    x.getResponseHeaders().set("Ticketd-Replica", replica);
    x.sendResponseHeaders(answer.status(), body.length);
    x.getResponseBody().write(body);
    x.close();
  }
}
