// Runs for the coin until it has ten. Its arguments are the server's address and another number.
// After you change the game's types, run this in the game's folder: go run . types --lang csharp > client/Coins.cs
using System;
using System.Linq;
using System.Threading.Tasks;
using Tickhall;
using Tickhall.Games;

using var client = new Client(args.ElementAtOrDefault(0) ?? "ws://localhost:7360/ws", new ClientOptions { Name = "Ada" });
int goal = int.Parse(args.ElementAtOrDefault(1) ?? "10");

client.Run(async () =>
{
    var room = await client.JoinOrCreateAsync(Coins.Game);
    room.Entities<Coins.Runner>().Changed += (runner, before) =>
    {
        if (runner.Score != before.Score) Console.WriteLine($"{runner.Name} has {runner.Score}");
    };

    while (room.Ended == null)
    {
        if (room.Entities<Coins.Runner>().Mine is { } me && room.Entities<Coins.Coin>().FirstOrDefault() is { } coin)
        {
            if (me.Score >= goal) break;
            room.Send(new Coins.Move { Dir = (coin.Pos - me.Motion.Pos).Unit });
        }
        await Task.Delay(16);
    }
    Console.WriteLine(room.Ended?.Message ?? "That is enough.");
});
