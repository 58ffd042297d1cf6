import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;

public class Serve {
    public static void main(String[] arguments) throws Exception {
        System.out.println("the option is " + System.getProperty("greeting"));
        HttpServer server = HttpServer.create(new InetSocketAddress(8000), 0);
        server.createContext("/", exchange -> {
            String path = exchange.getRequestURI().getPath();
            if (path.equals("/die")) {
                Runtime.getRuntime().halt(137);
            }
            shop.Shop.answer(path, exchange.getRequestURI().getQuery());
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
    }
}
