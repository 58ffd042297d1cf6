import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import sums.Sums;

public class Serve {
    public static void main(String[] arguments) throws IOException {
        Sums.start();
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 8080), 0);
        server.createContext("/", exchange -> {
            exchange.sendResponseHeaders(status(exchange), -1);
            exchange.close();
        });
        server.start();
    }

    private static int status(HttpExchange exchange) {
        String path = exchange.getRequestURI().getPath();
        if (!"Bearer abacus".equals(exchange.getRequestHeaders().getFirst("Authorization"))) {
            return 401;
        }
        if (!path.startsWith("/share/")) {
            return 404;
        }
        try {
            Sums.share(Integer.parseInt(path.substring("/share/".length())));
            return 200;
        } catch (RuntimeException error) {
            error.printStackTrace();
            return 500;
        }
    }
}
