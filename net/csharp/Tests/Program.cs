using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Text.Json;

namespace Tickhall.Tests
{
    /// <summary>Runs the static method that its first argument names, as in "Vectors.Play", with the other arguments.</summary>
    internal static class Program
    {
        private static void Main(string[] args)
        {
            string[] name = args[0].Split('.');
            Type.GetType($"Tickhall.Tests.{name[0]}", true)!.GetMethod(name[1])!.Invoke(null, BindingFlags.DoNotWrapExceptions, null, args[1..].ToArray<object>(), null);
        }
    }

    internal static class Check
    {
        public static void That(bool holds, string what)
        {
            if (!holds) throw new InvalidOperationException(what);
        }

        public static void Equal(object? got, object? want, string what) => That(Json.Text(got) == Json.Text(want), $"{what}: got {Json.Text(got)}, want {Json.Text(want)}");

        public static void Near(double got, double want, double within, string what) => That(Math.Abs(got - want) <= within, $"{what}: got {got}, want {want}");

        public static T Throws<T>(Action action, string part) where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                That(error.Message.Contains(part), $"\"{error.Message}\" should say \"{part}\"");
                return error;
            }
            throw new InvalidOperationException($"nothing failed with \"{part}\"");
        }
    }

    internal static class Json
    {
        public static Value Parse(string text) => new(Plain(JsonDocument.Parse(text).RootElement));

        public static string Text(object? value) => JsonSerializer.Serialize(value is Value wrapped ? wrapped.Raw : value);

        public static byte[] Pack(string text) => new Writer().Any(Parse(text)).Written.ToArray();

        private static object? Plain(JsonElement json) => json.ValueKind switch
        {
            JsonValueKind.Object => json.EnumerateObject().ToDictionary(pair => pair.Name, pair => Plain(pair.Value)),
            JsonValueKind.Array => json.EnumerateArray().Select(Plain).ToList(),
            JsonValueKind.Number => json.TryGetInt64(out long whole) ? whole : (object)json.GetDouble(),
            JsonValueKind.String => json.GetString(),
            JsonValueKind.Null => null,
            _ => json.GetBoolean(),
        };
    }

    internal static class Generated
    {
        private static readonly Dictionary<string, Game> Games = typeof(Generated).Assembly.GetTypes()
            .Select(type => type.Namespace == "Tickhall.Games" ? type.GetField("Game")?.GetValue(null) : null).OfType<Game>().ToDictionary(game => game.Name);

        public static Game Named(string name) => Games[name];

        public static PropertyInfo Property(object owner, string field) =>
            owner.GetType().GetProperty(field, BindingFlags.Public | BindingFlags.Instance | BindingFlags.IgnoreCase | BindingFlags.DeclaredOnly)
            ?? owner.GetType().GetProperty(field + "Value", BindingFlags.Public | BindingFlags.Instance | BindingFlags.IgnoreCase)!;
    }
}
