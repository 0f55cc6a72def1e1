using System;

namespace Tickhall
{
    /// <summary>A point or a direction, in the game's units.</summary>
    public readonly struct Vec : IEquatable<Vec>
    {
        public Vec(double x, double y) => (X, Y) = (x, y);

        public double X { get; }
        public double Y { get; }
        public double Length => Math.Sqrt((X * X) + (Y * Y));

        /// <summary>The same direction with length 1, or zero.</summary>
        public Vec Unit => Length == 0 ? default : this / Length;

        public static Vec operator +(Vec a, Vec b) => new(a.X + b.X, a.Y + b.Y);
        public static Vec operator -(Vec a, Vec b) => new(a.X - b.X, a.Y - b.Y);
        public static Vec operator *(Vec a, double by) => new(a.X * by, a.Y * by);
        public static Vec operator /(Vec a, double by) => new(a.X / by, a.Y / by);
        public static bool operator ==(Vec a, Vec b) => a.Equals(b);
        public static bool operator !=(Vec a, Vec b) => !a.Equals(b);

        public bool Equals(Vec other) => X == other.X && Y == other.Y;
        public override bool Equals(object? obj) => obj is Vec other && Equals(other);
        public override int GetHashCode() => HashCode.Combine(X, Y);
        public override string ToString() => FormattableString.Invariant($"({X:0.###}, {Y:0.###})");
    }

    /// <summary>A position, and a velocity in units a second.</summary>
    public readonly struct Motion
    {
        public Motion(Vec pos, Vec vel) => (Pos, Vel) = (pos, vel);

        public Vec Pos { get; }
        public Vec Vel { get; }
    }
}
